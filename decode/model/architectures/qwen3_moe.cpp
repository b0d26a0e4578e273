// Qwen3-MoE: Qwen3 with experts in place of a layer's feed-forward. A window is on every layer.

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

constexpr auto kQwen3MoeTypes = std::to_array<std::string_view>({"qwen3_moe"});

void keep_some_layers_dense(const Settings& config, Model& model) {
  const int step = config.count("decoder_sparse_step", 1);
  require_within(step, 1, kMaxLayers, "decoder_sparse_step");
  std::vector<int64_t> dense;
  if (config.has("mlp_only_layers")) dense = config.sizes("mlp_only_layers");
  for (int i = 0; i < std::ssize(model.layers); ++i) {
    model.layers[i].routed =
        model.experts.count > 0 && (i + 1) % step == 0 && std::ranges::count(dense, i) == 0;
  }
}

void read_qwen3_moe(const Settings& config, Model& model) {
  require_activation(config, "hidden_act", "silu");
  config.forbid("per_layer_config", "layers of different shapes");
  const bool sliding = config.flag("use_sliding_window", false) && config.has("sliding_window");
  const Mixer mixer = sliding ? Mixer::local_attention : Mixer::attention;
  model.layers = read_layers(config, {mixer}, [&](int) { return mixer; });
  AttentionShape shape = read_heads(config);
  shape.head_dim = config.count("head_dim", model.hidden / std::max(shape.heads, 1));
  set_rope_and_scale(read_rope(config, rope_parameters(config)), shape);
  model.attention = model.local_attention = shape;
  if (sliding) model.local_attention.window = config.count("sliding_window");

  read_experts(config, "num_experts_per_tok", model);
  model.experts.among_chosen = config.flag("norm_topk_prob", false);
  keep_some_layers_dense(config, model);
}

}  // namespace

const ArchitectureRules kQwen3Moe{
    .architecture = Architecture::qwen3_moe,
    .model_types = kQwen3MoeTypes,
    .defaults = R"({"intermediate_size": 6144, "sliding_window": 4096, "num_experts": 128,
                    "num_experts_per_tok": 8, "moe_intermediate_size": 768})",
    .read_config = read_qwen3_moe,
    .gguf_name = "qwen3moe",
    .qk_norm = true,
    .experts = true};

}  // namespace abba::decode
