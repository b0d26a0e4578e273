// Gemma 4: sliding attention with a global layer in every sixth, and a norm after each branch too.
// 26B-A4B has experts beside each layer's own feed-forward.

#include <charconv>

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"
#include "decode/model/gguf_layers.hpp"

namespace abba::decode {
namespace {

constexpr auto kGemma4Types = std::to_array<std::string_view>(
    {"gemma4", "gemma4_text", "gemma4_unified", "gemma4_unified_text"});

constexpr auto kGemma4CheckpointNames = std::to_array<PartName>({
    {Part::mixer_post_norm, "post_attention_layernorm.weight"},
    {Part::ffn_norm, "pre_feedforward_layernorm.weight"},
    {Part::ffn_post_norm, "post_feedforward_layernorm.weight"},
    {Part::output_scale, "layer_scalar"},
    {Part::router, "router.proj"},
    {Part::router_norm, "router.scale"},
    {Part::expert_scales, "router.per_expert_scale"},
    {Part::expert_gate, "experts.gate_proj"},
    {Part::expert_up, "experts.up_proj"},
    {Part::expert_gate_up, "experts.gate_up_proj"},
    {Part::expert_down, "experts.down_proj"},
    {Part::expert_norm, "pre_feedforward_layernorm_2.weight"},
    {Part::expert_post_norm, "post_feedforward_layernorm_2.weight"},
    {Part::shared_post_norm, "post_feedforward_layernorm_1.weight"},
});

constexpr auto kGemma4GgufNames = std::to_array<PartName>({
    {Part::router_norm, "ffn_gate_inp.scale"},
    {Part::expert_scales, "ffn_down_exps.scale"},
    {Part::expert_norm, "pre_ffw_norm_2.weight"},
    {Part::expert_post_norm, "post_ffw_norm_2.weight"},
    {Part::shared_post_norm, "post_ffw_norm_1.weight"},
    {Part::mixer_post_norm, "post_attention_norm.weight"},
    {Part::ffn_post_norm, "post_ffw_norm.weight"},
    {Part::output_scale, "layer_output_scale.weight"},
});

// `per_layer_config` overrides settings by layer number. A Model has one shape for each kind of
// layer, so the layers of a kind must agree.
void apply_layer_overrides(const Settings& config, const Model& model, Mixer mixer,
                           AttentionShape& shape) {
  const Settings overrides = config.section("per_layer_config");
  const std::pair usual(shape.kv_heads, shape.head_dim);
  std::vector sizes(model.layers.size(), usual);
  for (const std::string& key : overrides.keys()) {
    size_t layer = sizes.size();
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), end, layer).ptr != end || layer >= sizes.size()) {
      overrides.reject(key, "is not a layer's number");
    }
    const Settings changes = overrides.section(key);
    for (const std::string& change : changes.keys()) {
      if (change != "num_key_value_heads" && change != "head_dim") {
        changes.decline(change, "cannot differ from layer to layer");
      }
    }
    sizes[layer] = {changes.count("num_key_value_heads", usual.first),
                    changes.count("head_dim", usual.second)};
  }
  std::optional<std::pair<int, int>> agreed;
  for (size_t layer = 0; layer < sizes.size(); ++layer) {
    if (model.layers[layer].mixer != mixer) continue;
    if (agreed && agreed != sizes[layer]) {
      config.decline("per_layer_config", "gives layers of one kind different shapes");
    }
    agreed = sizes[layer];
  }
  std::tie(shape.kv_heads, shape.head_dim) = agreed.value_or(usual);
}

// Gemma has a set of parameters for each kind of layer.
Rope read_gemma_rope(const Settings& config, Mixer mixer) {
  const bool local = mixer == Mixer::local_attention;
  config.forbid("rope_scaling", "one scaling for all of Gemma's layers");
  if (!config.has("rope_parameters")) {
    if (local) return {};
    return {.scaling = Rope::Scaling::proportional, .theta = 1e6, .fraction = 0.25};
  }
  const Settings kinds = config.section("rope_parameters");
  const std::string_view kind = local ? "sliding_attention" : "full_attention";
  if (!kinds.has(kind)) kinds.reject(kind, "is missing");
  return read_rope(config, kinds.section(kind));
}

// Its scores are not scaled.
AttentionShape read_gemma_attention(const Settings& config, const Model& model, Mixer mixer) {
  if (!model.has(mixer)) return {};
  AttentionShape shape = read_heads(config);
  const bool global = mixer == Mixer::attention;
  shape.head_dim = config.count("head_dim", 256);
  shape.normalize_values = true;
  shape.keys_as_values = global && config.flag("attention_k_eq_v", false);
  if (!global) shape.window = config.count("sliding_window");
  if (config.has("per_layer_config")) {
    apply_layer_overrides(config, model, mixer, shape);
  } else if (global) {
    shape.head_dim = config.count("global_head_dim", 512);
    if (shape.keys_as_values) {
      shape.kv_heads = config.count("num_global_key_value_heads", shape.kv_heads);
    }
  }
  apply_rope(read_gemma_rope(config, mixer), shape);
  return shape;
}

void read_gemma4(const Settings& config, Model& model) {
  require_activation(config, "hidden_activation", "gelu_pytorch_tanh");
  model.layers = read_layers(config, {Mixer::attention, Mixer::local_attention}, [](int layer) {
    return layer % 6 == 5 ? Mixer::attention : Mixer::local_attention;
  });
  model.layers.back().mixer = Mixer::attention;  // whatever the list says
  model.attention = read_gemma_attention(config, model, Mixer::attention);
  model.local_attention = read_gemma_attention(config, model, Mixer::local_attention);
  model.logit_cap = static_cast<float>(config.positive("final_logit_softcapping", 0));
  if (config.flag("enable_moe_block", false)) read_experts(config, "top_k_experts", model);
}

// The file's `rope_freqs` keep most pairs of a global head still.
void read_gemma4_gguf(const GgufFile& file, const std::string& prefix, Model& model) {
  read_gguf_gemma_layers(file.metadata, prefix, model);
  for (AttentionShape* shape : {&model.attention, &model.local_attention}) {
    shape->scale = 1;
    shape->normalize_values = true;
  }
  const auto global = std::ranges::find(model.layers, Mixer::attention, &Layer::mixer);
  const std::string block = gguf_block(static_cast<int>(global - model.layers.begin()));
  model.attention.keys_as_values =
      file.tensors.has(block + "attn_k.weight") && !file.tensors.has(block + "attn_v.weight");
}

}  // namespace

const ArchitectureRules kGemma4{.architecture = Architecture::gemma4,
                                .model_types = kGemma4Types,
                                .read_config = read_gemma4,
                                .checkpoint_names = kGemma4CheckpointNames,
                                .tied_by_default = true,
                                .gguf_name = "gemma4",
                                .read_gguf = read_gemma4_gguf,
                                .gguf_names = kGemma4GgufNames,
                                .activation = Activation::gelu_tanh,
                                .qk_norm = true,
                                .post_norms = true,
                                .layer_scalar = true,
                                .scaled_embedding = true,
                                .experts = true,
                                .shared_expert = SharedExpert::normed};

}  // namespace abba::decode
