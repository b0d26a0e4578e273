"""Quantizes a model's layers to FP8 with a scale for each block, as Qwen's checkpoints are."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import PreTrainedModel

BLOCK = 128
LARGEST_E4M3 = 448


def matrices_of(name: str, tensor: torch.Tensor) -> dict[str, torch.Tensor]:
    """Views of a tensor's matrices, under the names that they have if experts are stored apart."""
    if tensor.ndim == 2:
        return {name: tensor}
    experts, _, projection = name.rpartition(".")
    parts = projection.removesuffix("_proj").split("_")
    return {
        f"{experts}.{expert}.{part}_proj.weight": matrix
        for expert, stack in enumerate(tensor)
        for part, matrix in zip(parts, stack.chunk(len(parts)), strict=True)
    }


def quantize(matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Gives codes and scales, and leaves their products in `matrix`."""
    # Scales that differ widely, so that a block with its neighbour's shows.
    grid = [-(-extent // BLOCK) for extent in matrix.shape]
    scales = matrix.abs().max() / LARGEST_E4M3 * (1 + 3 * torch.rand(grid))
    spread = torch.kron(scales, torch.ones(BLOCK, BLOCK))[: len(matrix)]
    codes = (matrix / spread).to(torch.float8_e4m3fn)
    matrix.copy_(codes.float() * spread)
    return codes, scales


def write_fp8(model: PreTrainedModel, folder: Path, fused_experts: bool) -> None:
    """Writes the folder, and leaves the fp32 `model` holding the same weights, dequantized."""
    tensors = {}
    for name, tensor in model.state_dict().items():
        if tensor.ndim < 2 or ".layers." not in name or name.endswith("mlp.gate.weight"):
            tensors[name] = tensor.clone()
        elif tensor.ndim == 3 and fused_experts:
            stacks = map(torch.stack, zip(*map(quantize, tensor), strict=True))
            tensors[name], tensors[name + "_scale_inv"] = stacks
        else:
            for part, matrix in matrices_of(name, tensor).items():
                tensors[part], tensors[part + "_scale_inv"] = quantize(matrix)

    settings = json.loads(model.config.to_json_string())
    settings["quantization_config"] = {"quant_method": "fp8", "weight_block_size": [BLOCK, BLOCK]}
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(settings, indent=2))
