"""The tiny random models that the oracle checks."""

import copy
from dataclasses import dataclass
from typing import Any, Literal

import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

Settings = dict[str, Any]


@dataclass(frozen=True)
class Case:
    model_type: str
    settings: Settings
    dtype: torch.dtype
    form: Literal["safetensors", "sharded", "gguf", "fp8", "mlx"] = "safetensors"
    encoding: str = "PQ2_0"  # of a GGUF file's matrices
    multimodal: str = ""  # the type of the model whose text model this is
    fused_experts: bool = False  # one tensor has the gates and ups of all a layer's experts


SMALL: Settings = {
    "vocab_size": 251,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 256,
}
# One PQ2_0 block is 128 weights.
TERNARY: Settings = {"hidden_size": 128, "intermediate_size": 256}

# One block of a K-quant is 256.
WIDE: Settings = {"hidden_size": 256, "intermediate_size": 512, "head_dim": 64}
ENCODINGS = (
    "F16 BF16 Q2_0 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K Q4_K_M IQ4_NL IQ4_XS MXFP4"
)

# An original context of 64 puts the blended frequencies where a short decode turns them.
SCALED: Settings = {"rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 64}
YARN: Settings = {"rope_parameters": SCALED | {"rope_type": "yarn"}}
LLAMA3: Settings = {
    "rope_parameters": SCALED
    | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
}
WINDOW: Settings = {"use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1}

PHI: Settings = {"hidden_size": 128, "pad_token_id": None, "eos_token_id": None}
# With the original context that a case gives, a decode is either within it or past it.
LONGROPE: Settings = PHI | {
    "max_position_embeddings": 8192,
    "rope_parameters": {
        "rope_type": "longrope",
        "partial_rotary_factor": 0.75,
        "short_factor": [1 + pair / 8 for pair in range(12)],
        "long_factor": [1.0 + pair for pair in range(12)],
    },
}
SHORT_PHI: Settings = LONGROPE | {"original_max_position_embeddings": 2048}
LONG_PHI: Settings = LONGROPE | {"original_max_position_embeddings": 64, "sliding_window": 20}

GEMMA3: Settings = {
    "num_hidden_layers": 3,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    "sliding_window": 20,
    "query_pre_attn_scalar": 32,
    "rope_parameters": {
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e3},
        "full_attention": {"rope_type": "linear", "rope_theta": 1e5, "factor": 8.0},
    },
}
# A GGUF file has neither the scale of the scores nor a list of layers: every sixth is global.
GEMMA3_GGUF: Settings = GEMMA3 | {"num_hidden_layers": 6, "layer_types": None}
GEMMA3_SCALED: Settings = GEMMA3 | {"query_pre_attn_scalar": 20, "final_logit_softcapping": 3.0}

HYBRID: Settings = {
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "head_dim": 64,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 32,
}
REAL_HYBRID: Settings = HYBRID | {
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 256,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
}

GEMMA: Settings = {
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "sliding_window": 20,
    "global_head_dim": 64,
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
    "final_logit_softcapping": 3.0,
}
REAL_GEMMA: Settings = GEMMA | {"num_attention_heads": 2, "head_dim": 256, "global_head_dim": 512}
GEMMA_WITH_VALUES: Settings = GEMMA | {"attention_k_eq_v": False, "hidden_size_per_layer_input": 0}

EXPERTS: Settings = {"num_experts": 8, "moe_intermediate_size": 32}
QWEN3_MOE: Settings = EXPERTS | {"num_experts_per_tok": 3, "norm_topk_prob": True}
WIDE_MOE: Settings = QWEN3_MOE | WIDE | {"moe_intermediate_size": 256}
# Its first layer is dense, and its softmax is over all the experts.
PARTLY_MOE: Settings = QWEN3_MOE | WINDOW | {"mlp_only_layers": [0], "norm_topk_prob": False}
QWEN35_MOE: Settings = (
    HYBRID | EXPERTS | {"num_experts_per_tok": 2, "shared_expert_intermediate_size": 96}
)
GEMMA_MOE: Settings = (
    GEMMA
    | EXPERTS
    | {"enable_moe_block": True, "top_k_experts": 2, "hidden_size_per_layer_input": 0}
)

CASES: dict[str, Case] = {
    "llama-llama3": Case("llama", LLAMA3, torch.bfloat16, "sharded"),
    "llama-yarn": Case("llama", YARN | {"tie_word_embeddings": True}, torch.float16),
    "llama-gguf": Case("llama", LLAMA3, torch.float32, "gguf", "Q8_0"),
    "mistral": Case("mistral", {"sliding_window": 20}, torch.bfloat16),
    "mistral-gguf": Case("mistral", {"sliding_window": None}, torch.float32, "gguf", "Q8_0"),
    "qwen2": Case("qwen2", WINDOW, torch.bfloat16),
    "qwen2-gguf": Case("qwen2", {"tie_word_embeddings": True}, torch.float32, "gguf", "Q8_0"),
    "phi3": Case("phi3", PHI | {"sliding_window": 20}, torch.float16),
    "phi3-short": Case("phi3", SHORT_PHI, torch.bfloat16),
    "phi3-long": Case("phi3", LONG_PHI, torch.bfloat16),
    "phi3-short-gguf": Case("phi3", SHORT_PHI, torch.float32, "gguf", "Q4_0"),
    "phi3-long-gguf": Case("phi3", LONG_PHI, torch.float32, "gguf", "Q8_0"),
    "phi3-fp8": Case("phi3", PHI | {"intermediate_size": 256}, torch.float32, "fp8"),
    "gemma3": Case("gemma3_text", GEMMA3_SCALED, torch.bfloat16),
    "gemma3-multimodal": Case("gemma3_text", GEMMA3, torch.float32, multimodal="gemma3"),
    "gemma3-gguf": Case("gemma3_text", GEMMA3_GGUF, torch.float32, "gguf", "Q8_0"),
    "gemma3-mlx": Case("gemma3_text", GEMMA3, torch.bfloat16, "mlx"),
    "gemma4-gguf": Case("gemma4_unified_text", GEMMA, torch.float32, "gguf", "Q8_0"),
    "gemma4-values-gguf": Case("gemma4_text", GEMMA_WITH_VALUES, torch.float32, "gguf", "Q4_0"),
    "qwen3-vl": Case("qwen3", {}, torch.bfloat16, multimodal="qwen3_vl"),
    "qwen3-vl-gguf": Case("qwen3", {}, torch.float32, "gguf", "Q8_0", "qwen3_vl"),
    "qwen3-fp8": Case("qwen3", WIDE, torch.float32, "fp8"),
    "qwen3": Case("qwen3", {"head_dim": 128}, torch.float32),
    "qwen3-window": Case("qwen3", WINDOW | {"hidden_size": 72, "head_dim": 24}, torch.bfloat16),
    "qwen35": Case("qwen3_5_text", REAL_HYBRID, torch.bfloat16),
    "qwen35-multimodal": Case("qwen3_5_text", HYBRID, torch.float32, multimodal="qwen3_5"),
    "gemma4": Case("gemma4_unified_text", REAL_GEMMA, torch.bfloat16),
    "gemma4-values": Case("gemma4_text", GEMMA_WITH_VALUES, torch.float16),
    "qwen35-gguf": Case("qwen3_5_text", REAL_HYBRID | TERNARY, torch.float16, "gguf"),
    "qwen3-gguf": Case("qwen3", YARN | TERNARY, torch.float16, "gguf", "old PQ2_0"),
    "qwen3-mlx": Case("qwen3", {}, torch.bfloat16, "mlx"),
    "qwen35-mlx": Case("qwen3_5_text", HYBRID, torch.float16, "mlx"),
    "gemma4-mlx": Case("gemma4_unified_text", GEMMA, torch.bfloat16, "mlx"),
    "qwen3-moe": Case("qwen3_moe", QWEN3_MOE, torch.bfloat16),
    "qwen3-moe-fused": Case("qwen3_moe", PARTLY_MOE, torch.float16, fused_experts=True),
    "qwen3-moe-gguf": Case("qwen3_moe", WIDE_MOE, torch.float32, "gguf", "Q4_K_M"),
    "qwen3-moe-fp8": Case("qwen3_moe", WIDE_MOE, torch.float32, "fp8"),
    "qwen3-moe-fused-fp8": Case("qwen3_moe", WIDE_MOE, torch.float32, "fp8", fused_experts=True),
    "qwen35-moe": Case("qwen3_5_moe_text", QWEN35_MOE, torch.bfloat16),
    "qwen35-moe-multimodal": Case(
        "qwen3_5_moe_text", QWEN35_MOE, torch.float32, multimodal="qwen3_5_moe", fused_experts=True
    ),
    "qwen35-moe-gguf": Case("qwen3_5_moe_text", QWEN35_MOE, torch.float32, "gguf", "Q8_0"),
    "gemma4-moe": Case("gemma4_text", GEMMA_MOE, torch.bfloat16, fused_experts=True),
    "gemma4-moe-gguf": Case(
        "gemma4_text", GEMMA_MOE, torch.float32, "gguf", "Q4_0", fused_experts=True
    ),
} | {
    encoding.lower(): Case("llama", WIDE, torch.float32, "gguf", encoding)
    for encoding in ENCODINGS.split()
}


def is_stored_less_one(model_type: str, name: str) -> bool:
    """Gemma 3 and Qwen3.5 multiply by 1 + w in every norm but the gated one."""
    less_one = model_type.startswith(("gemma3", "qwen3_5"))
    return less_one and name.endswith("norm.weight") and "linear_attn" not in name


def random_tensor(model_type: str, name: str, shape: torch.Size) -> torch.Tensor:
    """A fresh model's unit norms, quick decay and faint projections would hide mistakes."""
    gemma = model_type.startswith("gemma")
    if name.endswith("A_log"):
        return -3 + 0.5 * torch.randn(shape)
    if name.endswith(("bias", "conv1d.weight")):
        return 0.5 * torch.randn(shape)
    if len(shape) >= 2:
        unscaled_embedding = "embed_tokens" in name and not gemma
        return torch.randn(shape) * (1 if unscaled_embedding else shape[-1] ** -0.5)
    weights = 0.5 + torch.rand(shape)
    if model_type.startswith("gemma4") and name.endswith(("q_norm.weight", "k_norm.weight")):
        weights *= shape[0] ** -0.25  # Gemma 4 leaves the scale of its scores to these
    if name.endswith("router.scale"):
        weights *= shape[0] ** 0.5  # which the router divides by
    if name == "model.norm.weight":
        weights *= torch.randn(shape).sign()  # or a tied head would repeat its input token
    return weights - 1 if is_stored_less_one(model_type, name) else weights


def random_model(case: Case) -> PreTrainedModel:
    torch.manual_seed(1)
    config = AutoConfig.for_model(case.model_type, **copy.deepcopy(SMALL | case.settings))
    model: PreTrainedModel = AutoModelForCausalLM.from_config(config, dtype=case.dtype)
    for name, tensor in model.state_dict().items():
        if name != "lm_head.weight" or not config.tie_word_embeddings:
            tensor.copy_(random_tensor(case.model_type, name, tensor.shape))
    return model
