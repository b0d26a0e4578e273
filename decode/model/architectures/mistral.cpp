// Mistral: Llama, with a sliding window in every layer unless it is null. Its GGUF files are
// Llama's, and have no window.

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"

namespace abba::decode {
namespace {

constexpr auto kMistralTypes = std::to_array<std::string_view>({"mistral", "ministral"});

void read_mistral(const Settings& config, Model& model) {
  require_activation(config, "hidden_act", "silu");
  AttentionShape shape = read_heads(config);
  shape.head_dim = config.count("head_dim", model.hidden / shape.heads);
  set_rope_and_scale(read_rope(config, rope_parameters(config)), shape);
  read_uniform_layers(config, shape, config.count("sliding_window", 0), 0, model);
}

}  // namespace

const ArchitectureRules kMistral{.architecture = Architecture::mistral,
                                 .model_types = kMistralTypes,
                                 .defaults = R"({"sliding_window": 4096})",
                                 .read_config = read_mistral};

}  // namespace abba::decode
