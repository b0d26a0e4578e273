#include "decode/model/config.hpp"

#include <algorithm>

#include "decode/model/architecture.hpp"
#include "decode/model/mapped_file.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

// Null for one that abba does not have.
const ArchitectureRules* read_architecture(const Settings& file) {
  const std::string type = file.text("model_type");
  std::vector<std::string_view> known;
  for (const ArchitectureRules* rules : kArchitectures) {
    if (std::ranges::count(rules->model_types, type) > 0) return rules;
    known.push_back(rules->model_types.front());
  }
  file.decline("model_type", "is " + quote(type) + "; abba decodes " + list_in_words(known));
  return nullptr;
}

void decline_other_features(const Settings& config, const ArchitectureRules& rules) {
  if (!rules.qkv_bias) config.forbid("attention_bias", "biases");
  config.forbid("mlp_bias", "biases");
  if (!rules.experts) config.forbid("enable_moe_block", "experts in this architecture");
  config.forbid("num_kv_shared_layers", "layers that share a KV cache");
  config.forbid("hidden_size_per_layer_input", "per-layer embeddings");
  config.forbid("attn_logit_softcapping", "capped attention scores");
  // Gemma 3 has a flag here. Gemma 4 has a word, and its "vision" leaves text causal.
  constexpr std::string_view kBothWays = "use_bidirectional_attention";
  if (!config.has_text(kBothWays) || config.text(kBothWays) == "all") {
    config.forbid(kBothWays, "bidirectional attention");
  }
  if (!config.flag("is_causal", true)) {
    config.decline("is_causal", "is false, and abba does not support bidirectional attention");
  }
}

Encoding read_dtype(const Settings& config, Encoding fallback) {
  const std::string_view key = config.has("dtype") ? "dtype" : "torch_dtype";
  if (!config.has(key)) return fallback;
  const std::string name = config.text(key);
  if (name == "float32") return Encoding::f32;
  if (name == "float16") return Encoding::f16;
  if (name == "bfloat16") return Encoding::bf16;
  config.decline(key, "is " + quote(name) + "; abba supports float32, float16 and bfloat16");
  return fallback;
}

void require_affine4(const Settings& scheme) {
  if (scheme.has("quant_method")) {
    return scheme.decline("quant_method", "is " + quote(scheme.text("quant_method")) +
                                              "; abba supports fp8 and MLX 4-bit");
  }
  if (const std::string mode = scheme.text("mode", "affine"); mode != "affine") {
    scheme.decline("mode", "is " + quote(mode) + "; abba supports affine only");
  }
  for (const auto& [key, supported] : {std::pair("bits", 4), {"group_size", kAffineWeights}}) {
    if (scheme.count(key) == supported) continue;
    scheme.decline(key, "is " + std::to_string(scheme.count(key)) + "; abba supports " +
                            std::to_string(supported) + " only");
  }
}

void require_block_fp8(const Settings& scheme) {
  constexpr int kBlock = 128;
  constexpr std::string_view kSize = "weight_block_size";
  const Settings filled = scheme.with_defaults(R"({"weight_block_size": [128, 128]})");
  if (!filled.has(kSize) || filled.sizes(kSize) != std::vector<int64_t>{kBlock, kBlock}) {
    scheme.decline(kSize, "is not [128, 128], the only blocks that abba supports");
  }
  for (const auto& [key, supported] :
       {std::pair("fmt", "e4m3"), {"activation_scheme", "dynamic"}}) {
    if (const std::string value = scheme.text(key, supported); value != supported) {
      scheme.decline(key, "is " + quote(value) + "; abba supports " + supported + " only");
    }
  }
}

Encoding read_encoding(const Settings& file, const Settings& config) {
  const Encoding dtype = read_dtype(file, read_dtype(config, Encoding::bf16));
  const std::string_view key = file.has("quantization") ? "quantization" : "quantization_config";
  if (!file.has(key)) return dtype;
  const Settings scheme = file.section(key);
  if (scheme.text("quant_method", "") == "fp8") {
    require_block_fp8(scheme);
    return Encoding::fp8_e4m3;
  }
  require_affine4(scheme);
  for (const std::string& module : scheme.keys()) {
    if (scheme.has_section(module)) require_affine4(scheme.section(module));
  }
  return dtype == Encoding::f16 ? Encoding::affine4_f16 : Encoding::affine4_bf16;
}

void read_into(Config& result, const Settings& file) {
  const ArchitectureRules* known = read_architecture(file);
  const ArchitectureRules& rules = known != nullptr ? *known : kLlama;
  const Settings config =
      (file.has("text_config") ? file.section("text_config") : file).with_defaults(rules.defaults);
  decline_other_features(config, rules);
  result.encoding = read_encoding(file, config);
  if (result.encoding == Encoding::fp8_e4m3) result.mix = mix_named("fp8");
  if (known == nullptr) return;
  Model& model = result.outline;
  model.architecture = rules.architecture;
  model.hidden = config.count("hidden_size");
  const bool gated = rules.shared_expert == SharedExpert::gated;
  model.ffn = config.count(gated ? "shared_expert_intermediate_size" : "intermediate_size");
  model.vocabulary = config.count("vocab_size");
  model.eps = static_cast<float>(config.positive("rms_norm_eps", 1e-6));
  rules.read_config(config, model);
  result.tied =
      file.flag("tie_word_embeddings", config.flag("tie_word_embeddings", rules.tied_by_default));
}

}  // namespace

Config read_config(const Settings& file) {
  Config config;
  file.unsupported().refuse_after([&] { read_into(config, file); });
  return config;
}

Config read_config(const std::filesystem::path& path) {
  return read_config(Settings::parse(MappedFile(path).text(), quote(path.filename().string())));
}

}  // namespace abba::decode
