"""Mistakes that a decoder or a file reader could make, to show that the tolerance rejects them."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from transformers import PreTrainedModel

Weights = dict[str, torch.Tensor]
# Changes a copy of the configuration or the weights, and says whether the model had that feature.
Fault = Callable[[Any, Weights], bool]


def edit(suffix: str, change: Callable[[torch.Tensor], torch.Tensor]) -> Fault:
    """Changes the last layer that has such a tensor, and no other."""

    def fault(_config: Any, weights: Weights) -> bool:
        names = [name for name in weights if name.endswith(suffix) and "vision" not in name]
        if names:
            weights[names[-1]] = change(weights[names[-1]])
        return bool(names)

    return fault


def halve_theta(config: Any, _weights: Weights) -> bool:
    config.rope_parameters.get("sliding_attention", config.rope_parameters)["rope_theta"] /= 2
    return True


def drop_rope_scaling(config: Any, _weights: Weights) -> bool:
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    if rope["rope_type"] not in ("linear", "llama3", "yarn"):
        return False
    rope["rope_type"] = "default"
    return True


def swap_longrope_factors(config: Any, _weights: Weights) -> bool:
    rope = config.rope_parameters
    if "long_factor" not in rope:
        return False
    rope["short_factor"], rope["long_factor"] = rope["long_factor"], rope["short_factor"]
    return True


def scale_by_head_size(config: Any, _weights: Weights) -> bool:
    if (
        not hasattr(config, "query_pre_attn_scalar")
        or config.query_pre_attn_scalar == config.head_dim
    ):
        return False
    config.query_pre_attn_scalar = config.head_dim
    return True


def drop_rope_gain(config: Any, _weights: Weights) -> bool:
    if config.rope_parameters.get("rope_type") not in ("yarn", "longrope"):
        return False
    config.rope_parameters["attention_factor"] = 1.0
    return True


def turn_whole_global_heads(config: Any, _weights: Weights) -> bool:
    if config.rope_parameters.get("full_attention", {}).get("partial_rotary_factor", 1) == 1:
        return False
    config.rope_parameters["full_attention"]["partial_rotary_factor"] = 1.0
    return True


def widen_window(config: Any, _weights: Weights) -> bool:
    if not getattr(config, "sliding_window", None):
        return False
    config.sliding_window += 1
    return True


def drop_logit_cap(config: Any, _weights: Weights) -> bool:
    if not getattr(config, "final_logit_softcapping", None):
        return False
    config.final_logit_softcapping = None
    return True


def drop_layer_scalars(_config: Any, weights: Weights) -> bool:
    scalars = {name: torch.ones(1) for name in weights if name.endswith("layer_scalar")}
    weights |= scalars
    return bool(scalars)


def use_one_expert_less(config: Any, _weights: Weights) -> bool:
    for key in ("num_experts_per_tok", "top_k_experts"):
        if getattr(config, key, None):
            setattr(config, key, getattr(config, key) - 1)
            return True
    return False


def change_the_softmax(config: Any, _weights: Weights) -> bool:
    if not hasattr(config, "norm_topk_prob"):
        return False
    config.norm_topk_prob = not config.norm_topk_prob
    return True


FAULTS: dict[str, Fault] = {
    "one expert less": use_one_expert_less,
    "the other softmax": change_the_softmax,
    "experts' gate and up swapped": edit(
        "experts.gate_up_proj", lambda stack: stack.roll(stack.shape[1] // 2, 1)
    ),
    "the next expert's down projection": edit("experts.down_proj", lambda stack: stack.roll(1, 0)),
    "one shared expert ungated": edit("shared_expert_gate.weight", torch.zeros_like),
    "one router's scale reversed": edit("router.scale", lambda weights: weights.flip(0)),
    "no scales on one layer's experts": edit("per_expert_scale", torch.ones_like),
    **{
        f"one {norm} reversed": edit(f"{norm}.weight", lambda weights: weights.flip(0))
        for norm in (
            "pre_feedforward_layernorm_2",
            "post_feedforward_layernorm_1",
            "post_feedforward_layernorm_2",
        )
    },
    "theta halved": halve_theta,
    "no RoPE scaling": drop_rope_scaling,
    "no gain on RoPE": drop_rope_gain,
    "LongRoPE's factors swapped": swap_longrope_factors,
    "scores scaled by the head's size": scale_by_head_size,
    **{
        f"no bias on one {part.upper()}": edit(f"{part}_proj.bias", torch.zeros_like)
        for part in "qkv"
    },
    "gate and up swapped": edit("gate_up_proj.weight", lambda rows: rows.roll(len(rows) // 2, 0)),
    "whole global heads turned": turn_whole_global_heads,
    "window one too wide": widen_window,
    "no logit cap": drop_logit_cap,
    "no layer scalars": drop_layer_scalars,
    "one K norm reversed": edit("k_norm.weight", lambda weights: weights.flip(0)),
    "one convolution reversed": edit("conv1d.weight", lambda taps: taps.flip(2)),
    "one state never decays": edit("A_log", lambda rates: rates - 100),
    "a down projection's last 8 inputs skipped": edit(
        "down_proj.weight", lambda weights: torch.nn.functional.pad(weights[:, :-8], (0, 8))
    ),
}


def faulty_models(model: PreTrainedModel) -> Iterator[tuple[str, PreTrainedModel]]:
    for name, fault in FAULTS.items():
        config, weights = copy.deepcopy(model.config), dict(model.state_dict())
        if fault(config.get_text_config(), weights):
            faulty = type(model)(config)
            faulty.load_state_dict(weights)
            yield name, faulty.eval()
