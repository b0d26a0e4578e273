#include "decode/model/gguf_layers.hpp"

#include <algorithm>
#include <cmath>

#include "decode/model/assemble.hpp"
#include "decode/model/rope.hpp"

namespace abba::decode {
namespace {

std::vector<float> take_factors(TensorTable& tensors, const std::string& name, int64_t pairs) {
  std::vector<float> factors = tensors.take_floats(name, {pairs});
  if (std::ranges::any_of(factors, [](float factor) { return factor <= 0; })) {
    refuse_tensor(name, "holds a factor that is not above 0");
  }
  return factors;
}

void read_gguf_scaling(GgufFile& file, const std::string& prefix, int pairs, Rope& rope) {
  const Settings& metadata = file.metadata;
  const std::string scaling = prefix + "rope.scaling.";
  const std::string type = metadata.text(scaling + "type", "linear");
  rope.original_context = metadata.count(scaling + "original_context_length",
                                         metadata.count(prefix + "context_length", 0));
  if (file.tensors.has("rope_factors_long.weight")) {  // whatever the type says
    rope.scaling = Rope::Scaling::longrope;
    rope.short_factors = take_factors(file.tensors, "rope_factors_short.weight", pairs);
    rope.long_factors = take_factors(file.tensors, "rope_factors_long.weight", pairs);
    return;
  }
  if (type == "none") return;
  const double older_key = metadata.positive(prefix + "rope.scale_linear", 1);
  rope.factor = metadata.positive(scaling + "factor", older_key);
  if (type == "linear") return;
  if (type != "yarn") {
    return metadata.decline(
        scaling + "type",
        "is " + quote(type) + "; abba supports linear, yarn, and longrope with its factors");
  }
  rope.scaling = Rope::Scaling::yarn;
  rope.slow_turns = metadata.positive(scaling + "yarn_beta_slow", rope.slow_turns);
  rope.fast_turns = metadata.positive(scaling + "yarn_beta_fast", rope.fast_turns);
  rope.whole_ramp = metadata.flag(scaling + "yarn_truncate", true);
  rope.gain = metadata.positive(scaling + "yarn_attn_factor", yarn_gain(rope.factor));
}

// Sets the size of a head and the scale, and gives RoPE without scaling. Keys end in `suffix`.
Rope read_gguf_head(const Settings& metadata, const std::string& prefix, const std::string& suffix,
                    AttentionShape& shape) {
  const std::string values = prefix + "attention.value_length" + suffix;
  shape.head_dim = metadata.count(prefix + "attention.key_length" + suffix, shape.head_dim);
  check_head_dim(shape.head_dim);
  if (metadata.count(values, shape.head_dim) != shape.head_dim) {
    metadata.decline(values, "differs from the key length");
  }
  shape.scale = 1 / std::sqrt(static_cast<float>(shape.head_dim));
  Rope rope;
  rope.theta = metadata.positive(prefix + "rope.freq_base" + suffix, rope.theta);
  // Half a dimension more, so that the fraction's rounding cannot lose one.
  const int dims = metadata.count(prefix + "rope.dimension_count" + suffix, shape.head_dim);
  rope.fraction = dims == shape.head_dim ? 1 : (dims + 0.5) / shape.head_dim;
  return rope;
}

// A list has the blocks that draft tokens too.
std::vector<int> by_layer(const Settings& metadata, const std::string& prefix, const char* key,
                          int fallback) {
  return metadata.counts(prefix + key, metadata.count(prefix + "block_count"), fallback);
}

std::vector<int> kv_heads_by_layer(const Settings& metadata, const std::string& prefix) {
  return by_layer(metadata, prefix, "attention.head_count_kv",
                  metadata.count(prefix + "attention.head_count"));
}

}  // namespace

std::string gguf_block(int layer) { return "blk." + std::to_string(layer) + "."; }

AttentionShape read_gguf_attention(GgufFile& file, const std::string& prefix, const Model& model) {
  const Settings& metadata = file.metadata;
  AttentionShape shape;
  shape.heads = metadata.count(prefix + "attention.head_count");
  shape.kv_heads = kv_heads_by_layer(metadata, prefix)[model.layers.size() - 1];
  shape.head_dim = model.hidden / std::max(shape.heads, 1);
  Rope rope = read_gguf_head(metadata, prefix, "", shape);
  const int pairs = static_cast<int>(shape.head_dim * std::min(rope.fraction, 1.0)) / 2;
  read_gguf_scaling(file, prefix, pairs, rope);
  apply_rope(rope, shape);
  shape.rope_gain *= static_cast<float>(metadata.positive(prefix + "rope.scaling.attn_factor", 1));
  // Llama 3's and Gemma 4's scaling, which the converter has worked out for each frequency.
  if (const std::string name = "rope_freqs.weight"; file.tensors.has(name)) {
    const std::vector<float> factors = take_factors(file.tensors, name, pairs);
    for (int i = 0; i < pairs; ++i) shape.frequencies[i] /= factors[i];
  }
  return shape;
}

void read_gguf_gemma_layers(const Settings& metadata, const std::string& prefix, Model& model) {
  model.logit_cap = static_cast<float>(metadata.positive(prefix + "final_logit_softcapping", 0));
  AttentionShape& local = model.local_attention;
  local = {.heads = model.attention.heads,
           .head_dim = model.attention.head_dim,
           .window = metadata.count(prefix + "attention.sliding_window", 0)};
  if (local.window == 0) return;
  apply_rope(read_gguf_head(metadata, prefix, "_swa", local), local);

  // Whether each layer has the window; or else one number, the period of those that do not.
  constexpr const char* kPattern = "attention.sliding_window_pattern";
  const bool listed = metadata.has_list(prefix + kPattern);
  const std::vector<int> pattern = by_layer(metadata, prefix, kPattern, 6);
  const std::vector<int> kv_heads = kv_heads_by_layer(metadata, prefix);
  for (size_t i = 0; i < model.layers.size(); ++i) {
    const bool windowed = listed ? pattern[i] != 0 : pattern[i] == 0 || (i + 1) % pattern[i] != 0;
    if (windowed) model.layers[i].mixer = Mixer::local_attention;
    (windowed ? local : model.attention).kv_heads = kv_heads[i];
  }
}

void check_gguf_kv_heads(const Settings& metadata, const std::string& prefix, const Model& model) {
  const std::vector<int> kv_heads = kv_heads_by_layer(metadata, prefix);
  for (size_t i = 0; i < model.layers.size(); ++i) {
    const Mixer mixer = model.layers[i].mixer;
    const AttentionShape& shape =
        mixer == Mixer::attention ? model.attention : model.local_attention;
    if (mixer != Mixer::delta_net && kv_heads[i] != shape.kv_heads) {
      metadata.decline(prefix + "attention.head_count_kv", "differs between layers of one kind");
    }
  }
}

}  // namespace abba::decode
