// Phi-3 and Phi-4: Mistral, with Q, K and V in one tensor, and gate and up in another. RoPE may
// turn part of a head.

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"
#include "decode/model/gguf_layers.hpp"

namespace abba::decode {
namespace {

constexpr auto kPhi3Types = std::to_array<std::string_view>({"phi3"});

constexpr std::string_view kPhi3Defaults = R"({"rms_norm_eps": 1e-5,
  "max_position_embeddings": 4096, "original_max_position_embeddings": 4096})";

constexpr auto kPhi3GgufNames = std::to_array<PartName>({{Part::fused_gate_up, "ffn_up.weight"}});

void read_phi3(const Settings& config, Model& model) {
  require_activation(config, "hidden_act", "silu");
  AttentionShape shape = read_heads(config, KvHeads::as_many_as_queries);
  shape.head_dim = config.count("head_dim", model.hidden / shape.heads);
  set_rope_and_scale(read_rope(config, rope_parameters(config), 1), shape);
  read_uniform_layers(config, shape, config.count("sliding_window", 0), 0, model);
}

void read_phi3_gguf(const GgufFile& file, const std::string& prefix, Model& model) {
  model.local_attention = model.attention;
  model.local_attention.window = file.metadata.count(prefix + "attention.sliding_window", 0);
  if (model.local_attention.window == 0) return;
  for (Layer& layer : model.layers) layer.mixer = Mixer::local_attention;
}

}  // namespace

const ArchitectureRules kPhi3{.architecture = Architecture::phi3,
                              .model_types = kPhi3Types,
                              .defaults = kPhi3Defaults,
                              .read_config = read_phi3,
                              .gguf_name = "phi3",
                              .read_gguf = read_phi3_gguf,
                              .gguf_names = kPhi3GgufNames};

}  // namespace abba::decode
