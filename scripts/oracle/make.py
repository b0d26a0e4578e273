#!/usr/bin/env python3
"""Writes the oracle's tiny random models into a folder, for check.py to read here or elsewhere.

Each case is FOLDER/CASE/reference, which transformers reads. abba reads the same folder, or the
quantized twin beside it: FOLDER/CASE/twin.gguf, twin-fp8 or twin-mlx.
"""

import argparse
from pathlib import Path

import transformers
from cases import CASES, Case, random_model
from fp8_twin import write_fp8
from transformers import AutoConfig, AutoModelForImageTextToText, PreTrainedModel


def with_vision(text: PreTrainedModel, model_type: str) -> PreTrainedModel:
    vision = {"hidden_size": 8, "intermediate_size": 8}
    if model_type == "gemma3":
        vision |= {"num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 256}
    else:
        vision |= {"depth": 1, "num_heads": 1, "num_position_embeddings": 4}
        vision["out_hidden_size"] = text.config.hidden_size
    settings = text.config.to_dict()
    del settings["model_type"]
    config = AutoConfig.for_model(model_type, text_config=settings, vision_config=vision)
    model: PreTrainedModel = AutoModelForImageTextToText.from_config(config, dtype=text.dtype)
    model.get_decoder().load_state_dict(text.get_decoder().state_dict())
    model.get_output_embeddings().load_state_dict(text.get_output_embeddings().state_dict())
    return model


def write_case(case: Case, folder: Path) -> None:
    """Imports `gguf` and `mlx` only for the cases that need them."""
    folder.mkdir(parents=True, exist_ok=True)
    model = random_model(case)
    if case.form == "gguf":
        from gguf_twin import write_gguf

        write_gguf(model, folder / "twin.gguf", case)
    elif case.form == "mlx":
        from mlx_twin import write_mlx

        write_mlx(model, folder / "twin-mlx")
    elif case.form == "fp8":
        write_fp8(model, folder / "twin-fp8", case.fused_experts)
    if case.multimodal:
        model = with_vision(model, case.multimodal)
    shard_size = "100KB" if case.form == "sharded" else "1GB"
    model.save_pretrained(
        folder / "reference", max_shard_size=shard_size, save_original_format=not case.fused_experts
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    for name in options.cases:
        write_case(CASES[name], options.folder / name)
        print(options.folder / name)


if __name__ == "__main__":
    main()
