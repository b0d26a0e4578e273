"""One call of an autotuned kernel, and the hook that lets abba choose its configuration.
All that abba knows of Triton's Autotuner is here."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
import triton
from abba_worker import digest
from triton.runtime.autotuner import Autotuner, Heuristics

from abba.triton.source import source_of, source_of_hook, text_of

# Left out of a variant's name.
_USUAL_OPTIONS = {"num_ctas": 1, "num_stages": 3}

_tritons_run = Autotuner.run


def is_interpreted() -> bool:
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


def device_name() -> str:
    return "Triton's interpreter" if is_interpreted() else str(torch.cuda.get_device_name())


def _time_on_the_host(call: Callable[[], None], quantiles: Iterable[float]) -> list[float]:
    started = time.perf_counter()
    call()
    return [1000 * (time.perf_counter() - started)]


class Signature(NamedTuple):
    """A kernel and its key, as a table's entry has them."""

    operation: str
    shape: str
    types: str


@dataclass(frozen=True)
class Variant:
    config: Any
    arguments: dict[str, Any]  # A copy, since some pruners edit configurations in place.
    fingerprint: str


class Launch:
    def __init__(self, tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._tuner, self._args, self._kwargs = tuner, args, kwargs
        self._positional = dict(zip(tuner.arg_names, args, strict=False))
        named = self._positional | kwargs
        # Triton's key: the arguments that the decorator names, and every tensor's type.
        self._keyed = {name: named[name] for name in tuner.keys if name in named}
        values: Iterable[Any] = map(named.get, tuner.arg_names)
        self._types = [value.dtype for value in values if hasattr(value, "dtype")]
        self.key = (tuner, *self._keyed.values(), *self._types)

    @property
    def float_types(self) -> set[torch.dtype]:
        return {t for t in self._types if isinstance(t, torch.dtype) and t.is_floating_point}

    @property
    def label(self) -> str:
        """Such as matvec:4096x2048. Unlike the signature, it need not be unique."""
        values = "x".join(map(text_of, self._keyed.values()))
        label = self._tuner.base_fn.__name__ + (f":{values}" if values else "")
        # These separate the parts of --pin, of fused sites and of NVTX paths.
        return str(label.translate(str.maketrans("=+/ ", "____")))

    @property
    def signature(self) -> Signature:
        # The file, because a script's module is __main__ when run, and something else if imported.
        function = self._tuner.base_fn
        return Signature(
            f"{Path(function.__code__.co_filename).stem}.{function.__name__}",
            ",".join(f"{name}={text_of(value)}" for name, value in self._keyed.items()),
            ",".join(map(text_of, self._types)),
        )

    def variants(self, pruned: bool = True) -> dict[str, Variant]:
        """By name. If pruned, only the configurations that Triton would time for this call."""
        configs = self._tuner.configs
        if pruned:
            self._tuner.nargs = self._positional
            configs = self._tuner.prune_configs(self._kwargs)
            self._tuner.nargs = None
        kernel = self._kernel_source()
        variants: dict[str, Variant] = {}
        for config in configs:
            arguments = config.all_kwargs()
            name = ",".join(
                f"{key.removeprefix('num_')}={text_of(value)}"
                for key, value in arguments.items()
                if key not in _USUAL_OPTIONS or _USUAL_OPTIONS[key] != value
            )
            if config.pre_hook is not None and name in variants:
                name += f",hook={text_of(config.pre_hook)}"
            code = [kernel, name, *map(source_of, arguments.values())]
            if config.pre_hook is not None:
                code.append(source_of_hook(config.pre_hook))
            variants.setdefault(name, Variant(config, arguments, digest("\n".join(code))))
        return variants

    def _kernel_source(self) -> str:
        parts = [triton.__version__]
        inner = self._tuner.fn
        while inner.fn is not self._tuner.base_fn:
            if isinstance(inner, Heuristics):
                parts += [f"{name} {source_of_hook(rule)}" for name, rule in inner.values.items()]
            inner = inner.fn
        return "\n".join([*parts, source_of(inner)])

    def run(self, variant: Variant) -> Any:
        """As Triton runs a configuration that it has already chosen. So reset_to_zero,
        restore_value and the decorator's hooks, which only undo its timing runs, have no part."""
        self._tuner.best_config = variant.config
        if variant.config.pre_hook is not None:
            variant.config.pre_hook(self._positional | self._kwargs | variant.arguments)
        return self._tuner.fn.run(*self._args, **self._kwargs, **variant.arguments)

    def run_tritons_choice(self) -> Any:
        if is_interpreted() and self._tuner._do_bench is None:
            self._tuner._do_bench = _time_on_the_host  # Triton's own timer needs a GPU.
        return _tritons_run(self._tuner, *self._args, **self._kwargs)

    def let_triton_choose(self, variants: dict[str, Variant]) -> tuple[str, Any]:
        """Has Triton time the variants and run the best. Returns its name, and the result."""
        self._tuner.cache.clear()  # A choice made for other arguments may not be among these.
        result = self.run_tritons_choice()
        best = self._tuner.best_config
        return next(name for name, variant in variants.items() if variant.config == best), result


def intercept(handler: Callable[[Launch], Any] | None) -> None:
    """Gives `handler` every launch that Triton would tune, in place of any earlier handler."""
    if handler is None:
        Autotuner.run = _tritons_run
        return

    def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        if len(tuner.configs) == 1:
            return _tritons_run(tuner, *args, **kwargs)
        return handler(Launch(tuner, args, kwargs))

    Autotuner.run = run
