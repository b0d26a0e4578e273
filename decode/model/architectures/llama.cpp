// Llama: pre-norm layers of grouped-query attention and SwiGLU.

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"

namespace abba::decode {
namespace {

constexpr auto kLlamaTypes = std::to_array<std::string_view>({"llama"});

void read_llama(const Settings& config, Model& model) {
  require_activation(config, "hidden_act", "silu");
  config.forbid("per_layer_config", "layers of different shapes");
  model.layers = read_layers(config, {Mixer::attention}, [](int) { return Mixer::attention; });
  AttentionShape& shape = model.attention = read_heads(config, KvHeads::as_many_as_queries);
  shape.head_dim = config.count("head_dim", model.hidden / shape.heads);
  set_rope_and_scale(read_rope(config, rope_parameters(config)), shape);
}

}  // namespace

const ArchitectureRules kLlama{.architecture = Architecture::llama,
                               .model_types = kLlamaTypes,
                               .read_config = read_llama,
                               .gguf_name = "llama",
                               .gguf_pairs_neighbours = true};

}  // namespace abba::decode
