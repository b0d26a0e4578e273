"""The text behind a fingerprint. Triton's own cache key holds a kernel's line number, and so would
make a table stale whenever a line is added above it."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any

import triton.language as tl

_CONSTANTS = (bool, int, float, str, tuple, tl.constexpr, tl.dtype)


def _is_kernel(value: Any) -> bool:
    """True of what @triton.jit and @triton.constexpr_function return, compiled or interpreted."""
    return type(value).__module__.startswith("triton.") and inspect.isfunction(
        getattr(value, "fn", None)
    )


def text_of(value: Any) -> str:
    """A value of a key or of a configuration, in words that are the same in every process."""
    if isinstance(value, tl.constexpr):
        return text_of(value.value)
    if isinstance(value, (tuple, list)):
        return f"({','.join(map(text_of, value))})"
    if _is_kernel(value) or inspect.isfunction(value):
        return str(getattr(value, "fn", value).__name__)
    return str(value).removeprefix("torch.")


def _outline(node: Any) -> Any:
    """Unlike ast.dump() and ast.unparse(), this is the same in each version of Python."""
    if isinstance(node, list):
        return [_outline(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _outline(v) for name, v in ast.iter_fields(node) if v not in (None, [])}
    return type(node).__name__, fields


def _resolve(node: ast.AST, scope: dict[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return scope.get(node.id)
    if isinstance(node, ast.Attribute):
        return getattr(_resolve(node.value, scope), node.attr, None)
    return None


def _parts_of(value: Any, seen: set[Any]) -> Iterator[str]:
    if isinstance(value, tl.constexpr):
        value = value.value
    if isinstance(value, _CONSTANTS):
        yield text_of(value)
    if not _is_kernel(value) or value.fn in seen or value.fn.__module__.startswith("triton."):
        return
    function = value.fn
    seen.add(function)
    # Triton keeps the text that it compiles, which the file may no longer hold.
    source = getattr(value, "src", None) or textwrap.dedent(inspect.getsource(function))
    definition = ast.parse(source).body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.decorator_list = []
    yield repr(_outline(definition))

    scope = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    for local in (*function.__code__.co_varnames, *function.__code__.co_cellvars):
        scope.pop(local, None)
    for node in ast.walk(definition):
        yield from _parts_of(_resolve(node, scope), seen)


def source_of(value: Any) -> str:
    """A kernel without its comments and layout, with the kernels and constants that it uses."""
    return "\n".join(_parts_of(value, set()))


def source_of_hook(hook: Any) -> str:
    """A heuristic or a pre_hook, which is plain Python."""
    try:
        return " ".join(inspect.getsource(hook).split())
    except (OSError, TypeError):  # A built-in, a partial, or a function made by exec().
        return type(hook).__name__
