// Qwen3: Llama with a norm on each head's Q and K. Its later layers may have a sliding window.
// The text model of Qwen3-VL is the same: in text, its three axes of RoPE have one position.

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"

namespace abba::decode {
namespace {

constexpr auto kQwen3Types = std::to_array<std::string_view>({"qwen3"});
constexpr auto kQwen3VlTypes = std::to_array<std::string_view>({"qwen3_vl", "qwen3_vl_text"});

void read_qwen3(const Settings& config, Model& model) {
  require_activation(config, "hidden_act", "silu");
  AttentionShape shape = read_heads(config);
  shape.head_dim = config.count("head_dim", 128);
  set_rope_and_scale(read_rope(config, rope_parameters(config)), shape);
  read_qwen_layers(config, shape, model);
}

}  // namespace

const ArchitectureRules kQwen3{.architecture = Architecture::qwen3,
                               .model_types = kQwen3Types,
                               .read_config = read_qwen3,
                               .gguf_name = "qwen3",
                               .qk_norm = true};

const ArchitectureRules kQwen3Vl{.architecture = Architecture::qwen3vl,
                                 .model_types = kQwen3VlTypes,
                                 .defaults = R"({"rope_theta": 5e5})",
                                 .read_config = read_qwen3,
                                 .gguf_name = "qwen3vl",
                                 .qk_norm = true};

}  // namespace abba::decode
