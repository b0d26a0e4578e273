// Qwen3.5: Gated DeltaNet layers, with gated attention in every fourth. Qwen3.5-MoE has experts
// in every layer, and a shared one.

#include "decode/model/architecture.hpp"
#include "decode/model/config_layers.hpp"
#include "decode/model/config_rope.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

constexpr auto kQwen35Types = std::to_array<std::string_view>({"qwen3_5", "qwen3_5_text"});

constexpr auto kQwen35CheckpointNames = std::to_array<PartName>({
    {Part::qkv, "linear_attn.in_proj_qkv"},
    {Part::z, "linear_attn.in_proj_z"},
    {Part::a, "linear_attn.in_proj_a"},
    {Part::b, "linear_attn.in_proj_b"},
    {Part::convolution, "linear_attn.conv1d.weight"},
    {Part::decay, "linear_attn.A_log"},
    {Part::dt_bias, "linear_attn.dt_bias"},
    {Part::gated_norm, "linear_attn.norm.weight"},
    {Part::delta_net_out, "linear_attn.out_proj"},
});

constexpr auto kQwen35GgufNames = std::to_array<PartName>({
    {Part::ffn_norm, "post_attention_norm.weight"},
    {Part::qkv, "attn_qkv.weight"},
    {Part::z, "attn_gate.weight"},
    {Part::a, "ssm_alpha.weight"},
    {Part::b, "ssm_beta.weight"},
    {Part::fused_qkv_z, "attn_qkv_gate.weight"},
    {Part::fused_b_a, "ssm_beta_alpha.weight"},
    {Part::convolution, "ssm_conv1d.weight"},
    {Part::decay, "ssm_a"},
    {Part::dt_bias, "ssm_dt.bias"},
    {Part::gated_norm, "ssm_norm.weight"},
    {Part::delta_net_out, "ssm_out.weight"},
});

template <size_t kDense, size_t kMore>
constexpr auto with_names(const std::array<PartName, kDense>& dense,
                          const PartName (&more)[kMore]) {
  std::array<PartName, kDense + kMore> all{};
  std::ranges::copy(more, std::ranges::copy(dense, all.begin()).out);
  return all;
}

constexpr auto kQwen35MoeTypes =
    std::to_array<std::string_view>({"qwen3_5_moe", "qwen3_5_moe_text"});

constexpr auto kQwen35MoeCheckpointNames =
    with_names(kQwen35CheckpointNames, {{Part::gate, "mlp.shared_expert.gate_proj"},
                                        {Part::up, "mlp.shared_expert.up_proj"},
                                        {Part::down, "mlp.shared_expert.down_proj"},
                                        {Part::shared_gate, "mlp.shared_expert_gate.weight"}});

constexpr auto kQwen35MoeGgufNames =
    with_names(kQwen35GgufNames, {{Part::gate, "ffn_gate_shexp.weight"},
                                  {Part::up, "ffn_up_shexp.weight"},
                                  {Part::down, "ffn_down_shexp.weight"},
                                  {Part::shared_gate, "ffn_gate_inp_shexp.weight"}});

AttentionShape read_gated_attention(const Settings& config) {
  constexpr double kRotaryFraction = 0.25;
  AttentionShape shape = read_heads(config);
  shape.head_dim = config.count("head_dim", 256);
  if (!config.flag("attn_output_gate", true)) config.decline("attn_output_gate", "must be true");
  set_rope_and_scale(read_rope(config, rope_parameters(config), kRotaryFraction), shape);
  return shape;
}

DeltaNetShape read_delta_net(const Settings& config) {
  if (config.count("linear_conv_kernel_dim", kConvolutionTaps) != kConvolutionTaps) {
    config.decline("linear_conv_kernel_dim", "is not 4, the only convolution that abba supports");
  }
  return {.key_heads = config.count("linear_num_key_heads", 16),
          .value_heads = config.count("linear_num_value_heads", 32),
          .key_dim = config.count("linear_key_head_dim", 128),
          .value_dim = config.count("linear_value_head_dim", 128)};
}

void read_qwen35(const Settings& config, Model& model) {
  require_activation(config, "hidden_act", "silu");
  config.forbid("per_layer_config", "layers of different shapes");
  model.layers = read_layers(config, {Mixer::attention, Mixer::delta_net}, [&](int layer) {
    const int interval = config.count("full_attention_interval", 4);
    require_within(interval, 1, kMaxLayers, "full_attention_interval");
    return (layer + 1) % interval == 0 ? Mixer::attention : Mixer::delta_net;
  });
  if (model.has(Mixer::attention)) model.attention = read_gated_attention(config);
  model.delta_net = read_delta_net(config);
}

void read_qwen35_moe(const Settings& config, Model& model) {
  read_qwen35(config, model);
  read_experts(config, "num_experts_per_tok", model);
}

}  // namespace

const ArchitectureRules kQwen35{.architecture = Architecture::qwen35,
                                .model_types = kQwen35Types,
                                .read_config = read_qwen35,
                                .checkpoint_names = kQwen35CheckpointNames,
                                .norms_less_one = true,
                                .gguf_name = "qwen35",
                                .gguf_names = kQwen35GgufNames,
                                .qk_norm = true,
                                .output_gate = true,
                                .delta_net = true};

const ArchitectureRules kQwen35Moe{
    .architecture = Architecture::qwen35_moe,
    .model_types = kQwen35MoeTypes,
    .defaults = R"({"num_experts": 256, "num_experts_per_tok": 8, "moe_intermediate_size": 512,
                    "shared_expert_intermediate_size": 512})",
    .read_config = read_qwen35_moe,
    .checkpoint_names = kQwen35MoeCheckpointNames,
    .norms_less_one = true,
    .gguf_name = "qwen35moe",
    .gguf_names = kQwen35MoeGgufNames,
    .qk_norm = true,
    .output_gate = true,
    .delta_net = true,
    .experts = true,
    .shared_expert = SharedExpert::gated};

}  // namespace abba::decode
