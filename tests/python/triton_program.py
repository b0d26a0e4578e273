# mypy: allow-untyped-defs
"""Kernels that use each feature of Triton's autotuner. triton_test.py loads edited copies."""

import os

import torch
import triton
import triton.language as tl

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"
FACTOR = tl.constexpr(2)
timed: list[None] = []  # A mark for each configuration that Triton has timed.
blocks: list[int] = []  # The BLOCK of each launch of `scale`.


def last_wins(call, quantiles):
    call()
    timed.append(None)
    return [1 / len(timed)]


def configs(*sizes, **options):
    return [triton.Config({"BLOCK": size}, **options) for size in sizes]


def fitting(configs, arguments, **keywords):
    return [c for c in configs if c.kwargs["BLOCK"] <= (arguments | keywords)["n"]]


@triton.jit
def times(value):
    return value * FACTOR


@triton.autotune(
    configs(8, 16, 32), ["n"], prune_configs_by={"early_config_prune": fitting}, do_bench=last_wins
)
@triton.heuristics({"EVEN": lambda arguments: arguments["n"] % arguments["BLOCK"] == 0})
@triton.jit
def scale(x, y, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    tl.static_assert(EVEN)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, times(tl.load(x + at)))


@triton.autotune(configs(4, 8), [], restore_value=["x"], do_bench=last_wins)
@triton.jit
def increment(x, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at) + 1)


def clear(arguments):
    arguments["y"].zero_()


@triton.autotune(configs(4, 8, pre_hook=clear), [], reset_to_zero=["y"], do_bench=last_wins)
@triton.jit
def add_halves(x, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(y + at % 16, tl.load(x + at))


@triton.autotune(configs(32), [], do_bench=last_wins)
@triton.jit
def negate(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), -tl.load(x + tl.arange(0, BLOCK)))


def over(n):
    return lambda config: (n // config["BLOCK"],)


def scaled(x):
    y = torch.empty_like(x)
    scale[over(len(x))](x, y, n=len(x))
    blocks.append(scale.best_config.kwargs["BLOCK"])
    return y


X = torch.arange(32.0, device=DEVICE)
EXPECTED = 2 * (1 - 2 * X).view(2, 16).sum(0)


def step():
    x = scaled(X)
    negate[(1,)](x)
    increment[over(32)](x)
    y = torch.ones(16, device=DEVICE)
    add_halves[over(32)](x, y)
    return scaled(y)
