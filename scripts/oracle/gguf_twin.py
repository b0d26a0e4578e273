"""Writes a model as a GGUF file, in the conventions of llama.cpp's converter."""

from pathlib import Path
from typing import Any

import gguf
import torch
from cases import Case, is_stored_less_one
from gguf_blocks import add_matrix
from transformers import PreTrainedModel

# Where llama.cpp's name is not transformers'.
ARCHITECTURES = {
    "mistral": "llama",
    "qwen3_vl": "qwen3vl",
    "qwen3_moe": "qwen3moe",
    "qwen3_5_text": "qwen35",
    "qwen3_5_moe_text": "qwen35moe",
    "gemma3_text": "gemma3",
    "gemma4_text": "gemma4",
    "gemma4_unified_text": "gemma4",
}


# What the converter names itself, by the end of transformers' name.
EXPERT_NAMES = {
    "experts.gate_proj": "ffn_gate_exps.weight",
    "experts.up_proj": "ffn_up_exps.weight",
    "experts.gate_up_proj": "ffn_gate_up_exps.weight",
    "experts.down_proj": "ffn_down_exps.weight",
    "router.scale": "ffn_gate_inp.scale",
    "router.per_expert_scale": "ffn_down_exps.scale",
}


def tile_value_heads(config: Any, name: str, tensor: torch.Tensor) -> torch.Tensor:
    """Reorders the value heads so that head h uses key head h mod key_heads."""
    if "linear_attn" not in name or name.endswith("norm.weight"):
        return tensor
    key_heads, value_heads = config.linear_num_key_heads, config.linear_num_value_heads
    axis = 1 if "out_proj" in name else 0
    after_keys = "in_proj_qkv" in name or "conv1d" in name
    start = 2 * key_heads * config.linear_key_head_dim if after_keys else 0
    order = torch.arange(tensor.shape[axis])
    grouped = order[start:].reshape(key_heads, value_heads // key_heads, -1)
    return tensor.index_select(axis, torch.cat([order[:start], grouped.transpose(0, 1).flatten()]))


def reorder(config: Any, name: str, tensor: torch.Tensor) -> torch.Tensor:
    if config.model_type in ("llama", "mistral") and ("q_proj" in name or "k_proj" in name):
        halves = tensor.reshape(-1, 2, config.head_dim // 2, tensor.shape[1])
        return halves.transpose(1, 2).reshape(tensor.shape)  # RoPE turns neighbours together
    return tile_value_heads(config, name, tensor)


def convert(config: Any, name: str, tensor: torch.Tensor) -> torch.Tensor:
    tensor = reorder(config, name, tensor.float())
    if name.endswith("A_log"):
        return -tensor.exp()
    if "conv1d" in name or "shared_expert_gate" in name:
        return tensor.squeeze()
    return tensor + 1 if is_stored_less_one(config.model_type, name) else tensor


def write_rope(writer: gguf.GGUFWriter, model: PreTrainedModel, head_dim: int) -> None:
    config = model.config
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    kind, turning = rope["rope_type"], int(head_dim * rope.get("partial_rotary_factor", 1))
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_rope_dimension_count(head_dim if kind == "proportional" else turning)
    if kind in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(rope["factor"])
    if kind in ("yarn", "longrope"):
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    factors = {}
    if kind == "longrope":
        writer.add_rope_scaling_attn_factors(model.model.rotary_emb.attention_scaling)
        factors = {f"rope_factors_{span}": rope[f"{span}_factor"] for span in ("short", "long")}
    elif kind == "llama3":
        unscaled = rope["rope_theta"] ** (-torch.arange(0, head_dim, 2) / head_dim)
        factors["rope_freqs"] = (unscaled / model.model.rotary_emb.inv_freq).tolist()
    elif kind == "proportional":
        factors["rope_freqs"] = [1.0] * (turning // 2) + [1e30] * ((head_dim - turning) // 2)
    for name, values in factors.items():
        writer.add_tensor(f"{name}.weight", torch.tensor(values).numpy())


def write_attention(writer: gguf.GGUFWriter, model: PreTrainedModel) -> None:
    config = model.config
    gemma4 = writer.arch == "gemma4"  # whose layers differ, and whose last one is global
    layers = list(config.per_layer_config) if gemma4 else [config]
    writer.add_head_count(config.num_attention_heads)
    kv_heads = [layer.num_key_value_heads for layer in layers]
    writer.add_head_count_kv(kv_heads if gemma4 else kv_heads[0])
    writer.add_key_length(layers[-1].head_dim)
    writer.add_value_length(layers[-1].head_dim)
    write_rope(writer, model, layers[-1].head_dim)
    if getattr(config, "sliding_window", None):
        writer.add_sliding_window(config.sliding_window)
    if "sliding_attention" in config.rope_parameters:
        writer.add_rope_freq_base_swa(config.rope_parameters["sliding_attention"]["rope_theta"])
    if gemma4:
        writer.add_sliding_window_pattern([kind != "full_attention" for kind in config.layer_types])
        writer.add_key_length_swa(layers[0].head_dim)
        writer.add_value_length_swa(layers[0].head_dim)
        writer.add_rope_dimension_count_swa(layers[0].head_dim)


def write_settings(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    if hasattr(config, "shared_expert_intermediate_size"):
        writer.add_expert_shared_feed_forward_length(config.shared_expert_intermediate_size)
    else:
        writer.add_feed_forward_length(config.intermediate_size)
    if getattr(config, "num_experts", None):
        writer.add_expert_count(config.num_experts)
        writer.add_expert_used_count(
            getattr(config, "top_k_experts", 0) or config.num_experts_per_tok
        )
        writer.add_expert_feed_forward_length(config.moe_intermediate_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_token_list([str(token) for token in range(config.vocab_size)])
    if getattr(config, "final_logit_softcapping", None):
        writer.add_final_logit_softcapping(config.final_logit_softcapping)
    if config.model_type.startswith("qwen3_5"):
        writer.add_rope_dimension_sections([11, 11, 10, 0])
        writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
        writer.add_ssm_state_size(config.linear_key_head_dim)
        writer.add_ssm_group_count(config.linear_num_key_heads)
        writer.add_ssm_time_step_rank(config.linear_num_value_heads)
        writer.add_ssm_inner_size(config.linear_num_value_heads * config.linear_value_head_dim)


def encoding_of(name: str, mix: str) -> str:
    if "in_proj_a" in name:  # one model may mix encodings
        return "F16"
    if name.endswith(("mlp.gate.weight", "router.proj.weight")):
        return "F32"
    if mix != "Q4_K_M":
        return mix
    richer = ("lm_head", "1.self_attn.v", "1.mlp.down", "1.mlp.experts.down")
    return "Q6_K" if any(key in name for key in richer) else "Q4_K"


def tensors_of(model: PreTrainedModel, fused_experts: bool) -> dict[str, torch.Tensor]:
    """Views of the model's tensors."""
    tensors = dict(model.state_dict())
    for name in [name for name in tensors if name.endswith("experts.gate_up_proj")]:
        if not fused_experts:
            gate, up = name.replace("gate_up", "gate"), name.replace("gate_up", "up")
            tensors[gate], tensors[up] = tensors.pop(name).chunk(2, dim=1)
    return tensors


def write_gguf(model: PreTrainedModel, path: Path, case: Case) -> None:
    """Writes the file, and leaves `model` holding the same weights, dequantized."""
    config = model.config
    model_type = case.multimodal or case.model_type
    writer = gguf.GGUFWriter(path, ARCHITECTURES.get(model_type, model_type))
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == writer.arch)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    write_settings(writer, config)
    write_attention(writer, model)
    for name, tensor in tensors_of(model, case.fused_experts).items():
        if name == "lm_head.weight" and config.tie_word_embeddings:
            continue
        known_as = name.replace("dt_bias", "dt_proj.bias").replace("_scalar", "_scalar.weight")
        stored_name = names.get_name(known_as, try_suffixes=(".weight", ".bias"))
        if own := EXPERT_NAMES.get(".".join(name.split(".")[-2:])):
            stored_name = f"blk.{name.split('.')[2]}.{own}"
        assert stored_name, name
        stored = convert(config, name, tensor)
        if stored.ndim == 1 or "conv1d" in name:
            writer.add_tensor(stored_name, stored.numpy())
            continue
        values = add_matrix(writer, stored_name, stored, encoding_of(name, case.encoding))
        places = reorder(config, name, torch.arange(tensor.numel()).reshape(tensor.shape))
        tensor.put_(places, values.to(tensor.dtype))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
