// Qwen3: Llama with a norm on each head's Q and K. Its later layers may have a sliding window.

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"

namespace abba::decode {
namespace {

constexpr auto kQwen3Types = std::to_array<std::string_view>({"qwen3"});

void read_qwen3(const Settings& config, Model& model) {
  require_activation(config, "hidden_act", "silu");
  config.forbid("per_layer_config", "layers of different shapes");
  const bool sliding = config.flag("use_sliding_window", false);
  model.layers = read_layers(config, {Mixer::attention, Mixer::local_attention}, [&](int layer) {
    return sliding && layer >= config.count("max_window_layers", 28) ? Mixer::local_attention
                                                                     : Mixer::attention;
  });
  AttentionShape shape = read_heads(config);
  shape.head_dim = config.count("head_dim", 128);
  set_rope_and_scale(read_rope(config, rope_parameters(config)), shape);
  model.attention = model.local_attention = shape;
  if (sliding && model.has(Mixer::local_attention)) {
    model.local_attention.window = config.count("sliding_window");
  }
}

}  // namespace

const ArchitectureRules kQwen3{.architecture = Architecture::qwen3,
                               .model_types = kQwen3Types,
                               .read_config = read_qwen3,
                               .gguf_name = "qwen3",
                               .qk_norm = true};

}  // namespace abba::decode
