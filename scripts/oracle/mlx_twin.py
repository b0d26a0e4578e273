"""Quantizes a model to 4 bits with MLX, and saves it in mlx-lm's conventions."""

import json
from pathlib import Path

import mlx.core as mx
import numpy as np
import torch
from cases import is_stored_less_one
from transformers import PreTrainedModel

GROUP_SIZE = 64
BITS = 4


def to_torch(array: mx.array) -> torch.Tensor:
    return torch.from_numpy(np.array(array.astype(mx.float32)))


def write_mlx(model: PreTrainedModel, folder: Path) -> None:
    """Writes the folder, and leaves `model` holding the same weights, dequantized to fp32."""
    config = model.config
    dtype = mx.float16 if model.dtype == torch.float16 else mx.bfloat16
    settings = json.loads(config.to_json_string())
    settings["quantization"] = {"group_size": GROUP_SIZE, "bits": BITS, "mode": "affine"}
    prefix = "" if config.model_type == "qwen3" else "language_model."

    arrays: dict[str, mx.array] = {}
    for name, tensor in model.float().state_dict().items():
        if name == "lm_head.weight" and config.tie_word_embeddings:
            continue
        # mlx-lm adds the 1 to Qwen3.5's norms, and leaves Gemma 3's as they are.
        offset = int("qwen" in config.model_type and is_stored_less_one(config.model_type, name))
        array = mx.array(tensor.numpy() + offset).astype(dtype)
        if tensor.ndim == 2:
            array, scales, biases = mx.quantize(array, GROUP_SIZE, BITS)
            module = prefix + name.removesuffix(".weight")
            arrays |= {f"{module}.scales": scales, f"{module}.biases": biases}
            exact = mx.dequantize(
                array, scales.astype(mx.float32), biases.astype(mx.float32), GROUP_SIZE, BITS
            )
            tensor.copy_(to_torch(exact))
        else:
            tensor.copy_(to_torch(array) - offset)
        arrays[prefix + name] = array.moveaxis(2, 1) if "conv1d" in name else array

    folder.mkdir(exist_ok=True)
    mx.save_safetensors(str(folder / "model.safetensors"), arrays, {"format": "mlx"})
    (folder / "config.json").write_text(json.dumps(settings, indent=2))
