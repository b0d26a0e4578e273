#include "decode/model/config.hpp"

#include <algorithm>

#include "decode/model/architecture.hpp"
#include "decode/model/mapped_file.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

const ArchitectureRules& read_architecture(const Settings& file) {
  const std::string type = file.text("model_type");
  std::vector<std::string_view> known;
  for (const ArchitectureRules* rules : kArchitectures) {
    if (std::ranges::count(rules->model_types, type) > 0) return *rules;
    known.push_back(rules->model_types.front());
  }
  file.reject("model_type", "is " + quote(type) + "; abba decodes " + list_in_words(known));
}

void refuse_other_features(const Settings& config) {
  config.forbid("attention_bias", "biases");
  config.forbid("mlp_bias", "biases");
  config.forbid("enable_moe_block", "a mixture of experts");
  config.forbid("num_kv_shared_layers", "layers that share a KV cache");
  config.forbid("hidden_size_per_layer_input", "per-layer embeddings");
  config.forbid("attn_logit_softcapping", "capped attention scores");
  if (config.text("use_bidirectional_attention", "") == "all" || !config.flag("is_causal", true)) {
    refuse("bidirectional attention", "is not supported");
  }
}

Encoding read_dtype(const Settings& config, Encoding fallback) {
  const std::string_view key = config.has("dtype") ? "dtype" : "torch_dtype";
  if (!config.has(key)) return fallback;
  const std::string name = config.text(key);
  if (name == "float32") return Encoding::f32;
  if (name == "float16") return Encoding::f16;
  if (name == "bfloat16") return Encoding::bf16;
  config.reject(key, "is " + quote(name) + "; abba supports float32, float16 and bfloat16");
}

void require_affine4(const Settings& scheme) {
  if (scheme.has("quant_method")) {
    scheme.reject("quant_method",
                  "is " + quote(scheme.text("quant_method")) + "; abba supports MLX 4-bit only");
  }
  if (const std::string mode = scheme.text("mode", "affine"); mode != "affine") {
    scheme.reject("mode", "is " + quote(mode) + "; abba supports affine only");
  }
  for (const auto& [key, supported] : {std::pair("bits", 4), {"group_size", kAffineWeights}}) {
    if (scheme.count(key) == supported) continue;
    scheme.reject(key, "is " + std::to_string(scheme.count(key)) + "; abba supports " +
                           std::to_string(supported) + " only");
  }
}

Encoding read_encoding(const Settings& file, const Settings& config) {
  const Encoding dtype = read_dtype(file, read_dtype(config, Encoding::bf16));
  const std::string_view key = file.has("quantization") ? "quantization" : "quantization_config";
  if (!file.has(key)) return dtype;
  const Settings scheme = file.section(key);
  require_affine4(scheme);
  for (const std::string& module : scheme.keys()) {
    if (scheme.has_section(module)) require_affine4(scheme.section(module));
  }
  return dtype == Encoding::f16 ? Encoding::affine4_f16 : Encoding::affine4_bf16;
}

}  // namespace

Config read_config(const Settings& file) {
  const ArchitectureRules& rules = read_architecture(file);
  Model model;
  model.architecture = rules.architecture;
  const Settings config = file.has("text_config") ? file.section("text_config") : file;
  refuse_other_features(config);
  model.hidden = config.count("hidden_size");
  model.ffn = config.count("intermediate_size");
  model.vocabulary = config.count("vocab_size");
  model.eps = static_cast<float>(config.positive("rms_norm_eps", 1e-6));
  rules.read_config(config, model);
  const bool tied =
      file.flag("tie_word_embeddings", config.flag("tie_word_embeddings", rules.tied_by_default));
  return {.outline = std::move(model), .tied = tied, .encoding = read_encoding(file, config)};
}

Config read_config(const std::filesystem::path& path) {
  return read_config(Settings::parse(MappedFile(path).text(), quote(path.filename().string())));
}

}  // namespace abba::decode
