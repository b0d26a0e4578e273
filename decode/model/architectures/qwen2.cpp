// Qwen2 and Qwen2.5: Llama with biases on Q, K and V. Its later layers may have a sliding window.

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"

namespace abba::decode {
namespace {

constexpr auto kQwen2Types = std::to_array<std::string_view>({"qwen2"});

void read_qwen2(const Settings& config, Model& model) {
  require_activation(config, "hidden_act", "silu");
  AttentionShape shape = read_heads(config);
  shape.head_dim = config.count("head_dim", model.hidden / shape.heads);
  set_rope_and_scale(read_rope(config, rope_parameters(config)), shape);
  read_qwen_layers(config, shape, model);
}

}  // namespace

const ArchitectureRules kQwen2{.architecture = Architecture::qwen2,
                               .model_types = kQwen2Types,
                               .read_config = read_qwen2,
                               .gguf_name = "qwen2",
                               .qkv_bias = true};

}  // namespace abba::decode
