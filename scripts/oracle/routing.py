"""Lets transformers settle a router's near-ties as abba did.

A rounding within the tolerance can put the last chosen expert behind the next one. Either choice
is then right, and they give different logits.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

Place = tuple[int, int]  # a position, and the number of a router


class Routing(TorchFunctionMode):
    """For one forward pass. It finds the near-ties, and takes the runner-up at those of `swapped`.

    Two logits nearly tie if they are within `margin` deviations of their token's logits.
    """

    def __init__(self, margin: float, swapped: frozenset[Place]) -> None:
        super().__init__()
        self.margin = margin
        self.swapped = swapped
        self.near_ties: dict[Place, float] = {}  # their gaps
        self.routers = 0

    def __torch_function__(
        self, function: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is not torch.topk:  # which only routers call, on their softmax
            return function(*args, **(kwargs or {}))
        shares, used = args[0], args[1] if len(args) > 1 else kwargs["k"]
        ranked, experts = shares.sort(dim=-1, descending=True, stable=True)
        if used < shares.shape[-1]:
            gaps = (ranked[:, used - 1] / ranked[:, used]).log() / shares.log().std(dim=-1)
            for position in (gaps < self.margin).nonzero().flatten().tolist():
                self.near_ties[position, self.routers] = float(gaps[position])
                if (position, self.routers) in self.swapped:
                    experts[position, used - 1] = experts[position, used]
        self.routers += 1
        return shares.gather(-1, experts[:, :used]), experts[:, :used]


def settle(
    forward: Callable[[], torch.Tensor], logits: torch.Tensor, margin: float
) -> frozenset[Place]:
    """The near-ties at which the runner-up brings `forward()` closer to `logits`."""

    def attempt(swapped: frozenset[Place]) -> tuple[float, dict[Place, float]]:
        with Routing(margin, swapped) as routing:
            return float((forward() - logits).square().sum()), routing.near_ties

    swapped: frozenset[Place] = frozenset()
    tried: set[Place] = set()
    error, near_ties = attempt(swapped)
    while untried := near_ties.keys() - tried:
        place = min(untried, key=near_ties.__getitem__)  # the closest are the likeliest
        other = swapped ^ {place}
        other_error, other_ties = attempt(other)
        if other_error < error:
            swapped, error, near_ties = other.intersection(other_ties), other_error, other_ties
            tried.clear()  # each was judged beside the wrong choice here
        tried.add(place)
    return swapped
