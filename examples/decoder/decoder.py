# mypy: allow-untyped-defs
"""One decode step of a Llama-style model with random weights, on four autotuned Triton kernels.
It knows nothing of abba. With TRITON_INTERPRET=1, a tiny model runs on the CPU."""

import os

import torch
import triton
import triton.language as tl

ON_GPU = os.environ.get("TRITON_INTERPRET") != "1"
DEVICE, TYPE = ("cuda", torch.bfloat16) if ON_GPU else ("cpu", torch.float16)
LAYERS, WIDTH, FFN, VOCABULARY = (16, 2048, 8192, 128256) if ON_GPU else (1, 32, 64, 96)
HEADS, KV_HEADS, CONTEXT = (32, 8, 512) if ON_GPU else (2, 1, 16)
HEAD = WIDTH // HEADS

# Rows, columns and warps. They divide the shapes, so the kernels need no masks.
TILES = [(1, 2048, 4), (2, 2048, 4), (4, 2048, 8), (2, 1024, 4), (4, 1024, 4), (4, 512, 4)]
TILES += [(8, 512, 8), (16, 256, 4)]
BLOCKS = [(64, 4), (128, 4), (256, 8), (512, 8)]
WARPS = [1, 4, 8, 16]
if not ON_GPU:
    TILES, BLOCKS, WARPS = [(16, 32, 1), (32, 32, 1)], [(8, 1), (16, 1)], [1, 2]
TILE_CONFIGS = [triton.Config({"ROWS": r, "COLUMNS": c}, num_warps=w) for r, c, w in TILES]


@triton.autotune([triton.Config({}, num_warps=warps) for warps in WARPS], key=["N"])
@triton.jit
def rms_norm(x, gain, y, N: tl.constexpr):
    at = tl.arange(0, N)
    values = tl.load(x + at).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / N + 1e-6)
    tl.store(y + at, values * scale * tl.load(gain + at).to(tl.float32))


@triton.jit
def dot_rows(w, x, rows, K: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, K, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        tile = tl.load(w + rows[:, None] * K + columns[None, :]).to(tl.float32)
        sums += tile * tl.load(x + columns).to(tl.float32)[None, :]
    return tl.sum(sums, axis=1)


@triton.autotune(TILE_CONFIGS, key=["n", "K"])
@triton.jit
def matvec(w, x, y, n, K: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    tl.store(y + rows, dot_rows(w, x, rows, K, ROWS, COLUMNS))


@triton.autotune(TILE_CONFIGS, key=["n", "K"])
@triton.jit
def swiglu(w, x, y, n, K: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    gate = dot_rows(w, x, rows, K, ROWS, COLUMNS)
    up = dot_rows(w, x, n + rows, K, ROWS, COLUMNS)
    tl.store(y + rows, gate * tl.sigmoid(gate) * up)


@triton.autotune([triton.Config({"BLOCK": b}, num_warps=w) for b, w in BLOCKS], key=["LENGTH"])
@triton.jit
def attend(q, k, v, y, group, LENGTH: tl.constexpr, D: tl.constexpr, BLOCK: tl.constexpr):
    head, at = tl.program_id(0), tl.arange(0, D)
    query = tl.load(q + head * D + at).to(tl.float32) * D**-0.5
    top = tl.full((1,), -float("inf"), tl.float32)
    total = tl.zeros((1,), tl.float32)
    mixed = tl.zeros((D,), tl.float32)
    for first in range(0, LENGTH, BLOCK):
        places = (head // group * LENGTH + first + tl.arange(0, BLOCK))[:, None] * D + at[None, :]
        scores = tl.sum(tl.load(k + places).to(tl.float32) * query[None, :], axis=1)
        new_top = tl.maximum(top, tl.max(scores))
        weights, decay = tl.exp(scores - new_top), tl.exp(top - new_top)
        total = total * decay + tl.sum(weights)
        mixed = mixed * decay + tl.sum(weights[:, None] * tl.load(v + places).to(tl.float32), 0)
        top = new_top
    tl.store(y + head * D + at, mixed / total)


def norm(x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    rms_norm[(1,)](x, gain, y, WIDTH)
    return y


def project(w: torch.Tensor, x: torch.Tensor, gated: bool = False) -> torch.Tensor:
    n = len(w) // 2 if gated else len(w)
    y = x.new_empty(n)
    (swiglu if gated else matvec)[lambda config: (n // config["ROWS"],)](w, x, y, n, len(x))
    return y


def random(*shape: int, scale: float = 1) -> torch.Tensor:
    return torch.randn(shape, device=DEVICE, dtype=TYPE) * scale


class Layer:
    def __init__(self) -> None:
        self.gain = 1 + random(WIDTH, scale=0.1)
        self.qkv = random(WIDTH + 2 * KV_HEADS * HEAD, WIDTH, scale=WIDTH**-0.5)
        self.out = random(WIDTH, WIDTH, scale=WIDTH**-0.5)
        self.gate_up = random(2 * FFN, WIDTH, scale=WIDTH**-0.5)
        self.down = random(WIDTH, FFN, scale=FFN**-0.5)
        self.cache = random(2, KV_HEADS, CONTEXT, HEAD)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        qkv = project(self.qkv, norm(x, self.gain))
        self.cache[:, :, -1] = qkv[WIDTH:].view(2, KV_HEADS, HEAD)
        mixed = torch.empty_like(x)
        attend[(HEADS,)](qkv, *self.cache, mixed, HEADS // KV_HEADS, CONTEXT, HEAD)
        x = x + project(self.out, mixed)
        return x + project(self.down, project(self.gate_up, norm(x, self.gain), gated=True))


class Decoder:
    def __init__(self) -> None:
        torch.manual_seed(0)
        self.embedding = random(VOCABULARY, WIDTH)
        self.gain = random(WIDTH, scale=WIDTH**-0.5)
        self.layers = [Layer() for _ in range(LAYERS)]
        self.token = torch.ones(1, dtype=torch.long, device=DEVICE)

    def step(self) -> torch.Tensor:
        """The logits that follow `token`, at the last position of the context."""
        x = self.embedding.index_select(0, self.token)[0]
        for layer in self.layers:
            x = layer(x)
        return project(self.embedding, norm(x, self.gain))
