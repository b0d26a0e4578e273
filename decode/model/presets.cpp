#include "decode/model/presets.hpp"

#include <algorithm>
#include <array>

namespace abba::decode {
namespace {

constexpr std::string_view kBonsai27b = R"({
  "model_type": "qwen3_5_text", "num_hidden_layers": 64, "vocab_size": 248320,
  "hidden_size": 5120, "intermediate_size": 17408,
  "num_attention_heads": 24, "num_key_value_heads": 4, "head_dim": 256, "rope_theta": 1e7,
  "linear_num_key_heads": 16, "linear_num_value_heads": 48})";

constexpr std::string_view kBonsai8b = R"({
  "model_type": "qwen3", "num_hidden_layers": 36, "vocab_size": 151669,
  "hidden_size": 4096, "intermediate_size": 12288,
  "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "rope_theta": 1e6})";

constexpr std::string_view kGemma12b = R"({
  "model_type": "gemma4_text", "num_hidden_layers": 48, "vocab_size": 262144,
  "hidden_size": 3840, "intermediate_size": 15360, "final_logit_softcapping": 30,
  "num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 256, "sliding_window": 1024,
  "attention_k_eq_v": true, "num_global_key_value_heads": 1, "global_head_dim": 512})";

constexpr std::string_view kLlama8b = R"({
  "model_type": "llama", "num_hidden_layers": 32, "vocab_size": 128256, "rms_norm_eps": 1e-5,
  "hidden_size": 4096, "intermediate_size": 14336,
  "num_attention_heads": 32, "num_key_value_heads": 8, "rope_theta": 5e5,
  "rope_scaling": {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4,
                   "original_max_position_embeddings": 8192}})";

// The minis keep the real head dimensions and every kind of layer. Their feed-forward size is above
// 2,048, so that a staging window of that width is a real choice.
constexpr std::string_view kBonsaiMini = R"({
  "model_type": "qwen3_5_text", "num_hidden_layers": 4, "vocab_size": 2048,
  "hidden_size": 512, "intermediate_size": 2560,
  "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 256, "rope_theta": 1e7,
  "linear_num_key_heads": 2, "linear_num_value_heads": 6})";

constexpr std::string_view kGemmaMini = R"({
  "model_type": "gemma4_text", "num_hidden_layers": 4, "vocab_size": 2048,
  "layer_types": ["sliding_attention", "full_attention", "sliding_attention", "full_attention"],
  "hidden_size": 512, "intermediate_size": 2560, "final_logit_softcapping": 30,
  "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 256, "sliding_window": 32,
  "attention_k_eq_v": true, "num_global_key_value_heads": 1, "global_head_dim": 512})";

constexpr std::string_view kQwen3MoeMini = R"({
  "model_type": "qwen3_moe", "num_hidden_layers": 4, "vocab_size": 2048, "hidden_size": 512,
  "num_experts": 16, "num_experts_per_tok": 4, "moe_intermediate_size": 256, "norm_topk_prob": true,
  "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 128, "rope_theta": 1e6})";

constexpr std::string_view kQwen30bA3b = R"({
  "model_type": "qwen3_moe", "num_hidden_layers": 48, "vocab_size": 151936, "hidden_size": 2048,
  "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": true,
  "num_attention_heads": 32, "num_key_value_heads": 4, "head_dim": 128, "rope_theta": 1e6})";

struct Preset {
  std::string_view name;
  std::string_view config;
  std::string_view weights;
};

constexpr auto kPresets = std::to_array<Preset>({
    {"bonsai-27b", kBonsai27b, "pq2_0"},
    {"bonsai-8b", kBonsai8b, "pq2_0"},
    {"bonsai-mini", kBonsaiMini, "pq2_0"},
    {"gemma4-12b", kGemma12b, "bf16"},
    {"gemma4-12b-q4", kGemma12b, "affine4_bf16"},
    {"gemma4-mini", kGemmaMini, "bf16"},
    {"llama-8b", kLlama8b, "bf16"},
    {"llama-8b-q4_k_m", kLlama8b, "q4_k_m"},
    {"qwen3-30b-a3b", kQwen30bA3b, "bf16"},
    {"qwen3-30b-a3b-q4_k_m", kQwen30bA3b, "q4_k_m"},
    {"qwen3-moe-mini", kQwen3MoeMini, "q4_k_m"},
});

}  // namespace

std::optional<Config> find_preset(std::string_view name) {
  const auto preset = std::ranges::find(kPresets, name, &Preset::name);
  if (preset == kPresets.end()) return std::nullopt;
  Config config = read_config(Settings::parse(preset->config, name));
  config.mix = mix_named(preset->weights);
  return config;
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  names.reserve(kPresets.size());
  for (const Preset& preset : kPresets) names.emplace_back(preset.name);
  return names;
}

}  // namespace abba::decode
