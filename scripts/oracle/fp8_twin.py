"""Quantizes a model's layers to FP8 with a scale for each block, as Qwen's checkpoints are."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import PreTrainedModel

BLOCK = 128
LARGEST_E4M3 = 448


def write_fp8(model: PreTrainedModel, folder: Path) -> None:
    """Writes the folder, and leaves the fp32 `model` holding the same weights, dequantized."""
    tensors = {}
    for name, tensor in model.state_dict().items():
        tensors[name] = tensor.clone()
        if tensor.ndim != 2 or ".layers." not in name:
            continue
        # Scales that differ widely, so that a block with its neighbour's shows.
        grid = [-(-extent // BLOCK) for extent in tensor.shape]
        scales = tensor.abs().max() / LARGEST_E4M3 * (1 + 3 * torch.rand(grid))
        spread = torch.kron(scales, torch.ones(BLOCK, BLOCK))[: len(tensor)]
        tensors[name] = (tensor / spread).to(torch.float8_e4m3fn)
        tensors[name + "_scale_inv"] = scales
        tensor.copy_(tensors[name].float() * spread)

    settings = json.loads(model.config.to_json_string())
    settings["quantization_config"] = {"quant_method": "fp8", "weight_block_size": [BLOCK, BLOCK]}
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(settings, indent=2))
