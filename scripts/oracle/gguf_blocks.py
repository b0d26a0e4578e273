"""A matrix in one of GGUF's encodings, and the values that the `gguf` package reads in it."""

from typing import Any

import gguf
import numpy as np
import torch

# The package has no PQ2_0, so this file defines it.
TERNARY_TYPES = {"PQ2_0": 142, "old PQ2_0": 42}
BLOCK = 128

# It reads these, and cannot quantize to them. By their offsets in a block: the fp16 scale, and the
# scale of the minimum with the multiple of the first that centres the weights.
SCALES: dict[str, dict[int, float]] = {
    "Q2_K": {80: 1, 82: 1.5},
    "Q3_K": {108: 1},
    "Q4_K": {0: 1, 2: 7.5},
    "Q5_K": {0: 1, 2: 15.5},
    "Q6_K": {208: 1},
    "IQ4_NL": {0: 1},
    "IQ4_XS": {0: 1},
}


def make_ternary(weights: torch.Tensor) -> torch.Tensor:
    """Random PQ2_0 weights of about the same size, which fp16 holds exactly."""
    rows, cols = weights.shape
    levels = torch.randint(-1, 2, (rows, cols // BLOCK, BLOCK))
    levels[torch.rand(levels.shape) < 0.01] = 2  # the fourth code
    scales = (weights.float().std() * (0.8 + 0.8 * torch.rand(rows, cols // BLOCK, 1))).half()
    return (levels * scales).reshape(rows, cols)


def pack(weights: torch.Tensor) -> torch.Tensor:
    blocks = weights.reshape(-1, BLOCK).float()
    scales = blocks.abs().masked_fill(blocks == 0, torch.inf).amin(dim=1, keepdim=True)
    codes = (blocks / scales + 1).to(torch.uint8).reshape(-1, BLOCK // 4, 4)
    code_bytes = (codes << torch.tensor([0, 2, 4, 6])).sum(dim=2).to(torch.uint8)
    return torch.cat([scales.half().view(torch.uint8), code_bytes], dim=1)


def draw_minimums_near_scales(blocks: Any, encoding: str) -> None:
    """As a quantizer's are. Independent ones shift whole sub-blocks, which gives a matrix a few
    directions of high gain, and those amplify roundings past the tolerance."""
    if encoding == "Q2_K":
        blocks[:, :16] = blocks[:, :16] & 0x3F ^ blocks[:, :16] << 4
    elif encoding in ("Q4_K", "Q5_K"):
        blocks[:, 8:12] = blocks[:, 8:12] & 0x07 ^ blocks[:, 4:8]
        blocks[:, 12:16] = blocks[:, 12:16] & 0x7F ^ blocks[:, 12:16] << 4


def random_blocks(weights: torch.Tensor, kind: Any) -> Any:
    """Random bits, with fp16 scales that give about the size of `weights`."""
    width, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = torch.randint(256, (weights.numel() // width, size), dtype=torch.uint8).numpy()
    draw_minimums_near_scales(blocks, kind.name)
    scales = (0.5 + torch.rand(len(blocks), 1)).numpy()
    for _ in range(2):
        for offset, multiple in SCALES[kind.name].items():
            blocks[:, offset : offset + 2] = (scales * multiple).astype(np.float16).view(np.uint8)
        scales *= float(weights.std()) / gguf.dequantize(blocks, kind).std()
    return blocks.reshape(*weights.shape[:-1], -1)


def add_matrix(
    writer: gguf.GGUFWriter, name: str, weights: torch.Tensor, encoding: str
) -> torch.Tensor:
    """Writes a matrix of the shape and size of `weights`, and returns its values."""
    if encoding in TERNARY_TYPES:
        values = make_ternary(weights)
        # The writer takes the shape on trust for signed bytes.
        raw_type: Any = TERNARY_TYPES[encoding]
        writer.add_tensor(name, pack(values).view(torch.int8).numpy(), values.shape, raw_type)
        return values.float()
    kind = gguf.GGMLQuantizationType[encoding]
    random = encoding in SCALES
    blocks = random_blocks(weights, kind) if random else gguf.quantize(weights.numpy(), kind)
    writer.add_tensor(name, blocks, raw_dtype=kind)
    return torch.from_numpy(gguf.dequantize(blocks, kind))
