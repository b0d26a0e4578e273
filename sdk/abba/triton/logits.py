"""The hash of a step's logits, and how far they are from a reference's."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from abba_worker import digest
from torch.overrides import TorchFunctionMode

_ROUNDINGS_ALLOWED = 4
_LEAST_TOLERANCE = 1e-4  # Long sums in float32 differ by many roundings.
_ALLOCATORS = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)


def bits(logits: torch.Tensor) -> str:
    """The hash that a tune and its table give for these logits."""
    return digest(logits.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())


def default_tolerance(types: Iterable[torch.dtype]) -> float:
    """By the coarsest type that activations may be rounded to. Eight bits are taken for weights."""
    roundings = [torch.finfo(t).eps for t in types if t.itemsize > 1]
    return float(max(_LEAST_TOLERANCE, _ROUNDINGS_ALLOWED * max(roundings)))


def is_finite(logits: torch.Tensor, reference: torch.Tensor) -> bool:
    """Minus infinity is allowed where the reference has it, as a mask of tokens."""
    return bool((logits.isfinite() | (logits.isneginf() & reference.isneginf())).all())


def relative_error(logits: torch.Tensor, reference: torch.Tensor) -> float:
    """The worst difference, as a share of the largest logit in its row of the reference."""
    actual, expected = logits.double(), reference.double()
    # Some programs mask tokens with the least finite number, which must not set the scale.
    masked = (expected <= torch.finfo(logits.dtype).min) | (expected <= -1e9)
    scale = expected.masked_fill(masked, 0).abs().amax(-1, keepdim=True)
    errors = torch.where(actual == expected, 0, (actual - expected).abs() / scale)
    return float(errors.nan_to_num(math.inf, math.inf).max())


class PoisonedAllocations(TorchFunctionMode):
    """Fills new tensors with NaN. Otherwise a tile that misses part of its output would pass, on
    what an earlier step left in the same memory."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _ALLOCATORS and result.is_floating_point():
            result.detach().fill_(math.nan)
        return result
