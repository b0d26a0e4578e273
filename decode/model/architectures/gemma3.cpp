// Gemma 3: sliding attention with a global layer in every sixth, and a norm after each branch too.
// The two kinds of layer have one shape, and differ in RoPE.

#include <cmath>

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"
#include "decode/model/gguf_layers.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

constexpr auto kGemma3Types = std::to_array<std::string_view>({"gemma3", "gemma3_text"});

// The published multimodal files hold only what differs from these.
constexpr std::string_view kGemma3Defaults = R"({"vocab_size": 262208, "hidden_size": 2304,
  "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8,
  "num_key_value_heads": 4, "head_dim": 256, "query_pre_attn_scalar": 256, "sliding_window": 4096,
  "max_position_embeddings": 131072, "rope_theta": 1e6})";

constexpr auto kGemma3CheckpointNames = std::to_array<PartName>({
    {Part::mixer_post_norm, "post_attention_layernorm.weight"},
    {Part::ffn_norm, "pre_feedforward_layernorm.weight"},
    {Part::ffn_post_norm, "post_feedforward_layernorm.weight"},
});

// Older files have `rope_theta` and `rope_scaling` for the global layers alone.
Rope read_gemma3_rope(const Settings& config, Mixer mixer) {
  const Settings kinds = config.section("rope_parameters");
  if (mixer == Mixer::attention) {
    if (!config.has("rope_scaling")) return read_rope(config, kinds.section("full_attention"));
    Rope rope = read_rope(config, config.section("rope_scaling"));
    rope.theta = kinds.section("full_attention").positive("rope_theta", rope.theta);
    return rope;
  }
  const Settings local = kinds.section("sliding_attention");
  Rope rope = read_rope(config, local);
  rope.theta = local.positive("rope_theta", config.positive("rope_local_base_freq", 1e4));
  return rope;
}

void read_gemma3(const Settings& config, Model& model) {
  require_activation(config, "hidden_activation", "gelu_pytorch_tanh");
  config.forbid("per_layer_config", "layers of different shapes");
  AttentionShape shape = read_heads(config);
  shape.head_dim = config.count("head_dim");
  shape.scale = static_cast<float>(1 / std::sqrt(config.positive("query_pre_attn_scalar")));
  model.attention = model.local_attention = shape;
  apply_rope(read_gemma3_rope(config, Mixer::attention), model.attention);
  apply_rope(read_gemma3_rope(config, Mixer::local_attention), model.local_attention);
  model.local_attention.window = config.count("sliding_window", 0);
  model.layers = read_layers(config, {Mixer::attention, Mixer::local_attention}, [&](int layer) {
    const int period = config.count("sliding_window_pattern", 6);
    require(period > 0, "sliding_window_pattern", "is 0");
    return (layer + 1) % period == 0 ? Mixer::attention : Mixer::local_attention;
  });
  model.logit_cap = static_cast<float>(config.positive("final_logit_softcapping", 0));
}

// The file lacks the scale of the scores. Only the 27B model's does not follow from its heads'
// size, and llama.cpp too knows that one by its number of layers.
void read_gemma3_gguf(const GgufFile& file, const std::string& prefix, Model& model) {
  constexpr size_t kLayersOf27b = 62;
  read_gguf_gemma_layers(file.metadata, prefix, model);
  if (model.layers.size() != kLayersOf27b) return;
  const int scalar = model.hidden / std::max(model.attention.heads, 1);
  model.attention.scale = model.local_attention.scale = 1 / std::sqrt(static_cast<float>(scalar));
}

constexpr auto kGemma3GgufNames = std::to_array<PartName>({
    {Part::mixer_post_norm, "post_attention_norm.weight"},
    {Part::ffn_post_norm, "post_ffw_norm.weight"},
});

}  // namespace

const ArchitectureRules kGemma3{.architecture = Architecture::gemma3,
                                .model_types = kGemma3Types,
                                .defaults = kGemma3Defaults,
                                .read_config = read_gemma3,
                                .checkpoint_names = kGemma3CheckpointNames,
                                .tied_by_default = true,
                                .norms_less_one = true,
                                .gguf_name = "gemma3",
                                .read_gguf = read_gemma3_gguf,
                                .gguf_names = kGemma3GgufNames,
                                .activation = Activation::gelu_tanh,
                                .qk_norm = true,
                                .post_norms = true,
                                .scaled_embedding = true};

}  // namespace abba::decode
