#include "decode/model/config_layers.hpp"

#include <cmath>

#include "decode/model/assemble.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

std::string_view layer_type_of(Mixer mixer) {
  switch (mixer) {
    case Mixer::attention: return "full_attention";
    case Mixer::local_attention: return "sliding_attention";
    case Mixer::delta_net: return "linear_attention";
  }
  throw std::logic_error("not a mixer");
}

Mixer named_mixer(const Settings& config, std::initializer_list<Mixer> kinds,
                  const std::string& name) {
  for (const Mixer kind : kinds) {
    if (layer_type_of(kind) == name) return kind;
  }
  config.reject("layer_types", "holds " + quote(name) + ", which this architecture does not have");
}

}  // namespace

void require_activation(const Settings& config, std::string_view key, std::string_view supported) {
  if (const std::string activation = config.text(key, supported); activation != supported) {
    config.decline(key, "is " + quote(activation) + "; abba supports " + std::string(supported) +
                            " for this architecture");
  }
}

std::vector<Layer> read_layers(const Settings& config, std::initializer_list<Mixer> kinds,
                               const std::function<Mixer(int)>& usual) {
  const int count = config.count("num_hidden_layers");
  require_within(count, 1, kMaxLayers, "num_hidden_layers");
  std::vector<std::string> names;
  if (config.has("layer_types")) {
    names = config.texts("layer_types");
    if (std::ssize(names) != count) config.reject("layer_types", "is not num_hidden_layers long");
  }
  std::vector<Layer> layers(count);
  for (int i = 0; i < count; ++i) {
    layers[i].mixer = names.empty() ? usual(i) : named_mixer(config, kinds, names[i]);
  }
  return layers;
}

AttentionShape read_heads(const Settings& config, KvHeads kv_heads) {
  AttentionShape shape;
  shape.heads = config.count("num_attention_heads");
  require(shape.heads > 0, "num_attention_heads", "is 0");
  shape.kv_heads = kv_heads == KvHeads::required ? config.count("num_key_value_heads")
                                                 : config.count("num_key_value_heads", shape.heads);
  return shape;
}

void set_rope_and_scale(const Rope& rope, AttentionShape& shape) {
  apply_rope(rope, shape);
  shape.scale = 1 / std::sqrt(static_cast<float>(shape.head_dim));
}

void read_uniform_layers(const Settings& config, const AttentionShape& shape, int window,
                         int first_windowed, Model& model) {
  config.forbid("per_layer_config", "layers of different shapes");
  model.layers = read_layers(config, {Mixer::attention, Mixer::local_attention}, [&](int layer) {
    return window > 0 && layer >= first_windowed ? Mixer::local_attention : Mixer::attention;
  });
  model.attention = model.local_attention = shape;
  model.local_attention.window = window;
}

void read_qwen_layers(const Settings& config, const AttentionShape& shape, Model& model) {
  if (!config.flag("use_sliding_window", false)) {
    return read_uniform_layers(config, shape, 0, 0, model);
  }
  const int window = config.with_defaults(R"({"sliding_window": 4096})").count("sliding_window", 0);
  read_uniform_layers(config, shape, window, config.count("max_window_layers", 28), model);
}

}  // namespace abba::decode
