#pragma once

// The one place that knows the shape of each tensor of a model. Each kind of file
// gives an outline of the model and a source to draw the tensors from.

#include <vector>

#include "decode/model/model.hpp"

namespace abba::decode {

inline constexpr int kMaxLayers = 256;
inline constexpr int kConvolutionTaps = 4;

// The fields of Model and Layer that hold weights.
enum class Part {
  embedding,
  head,
  final_norm,
  mixer_norm,
  ffn_norm,
  mixer_post_norm,
  ffn_post_norm,
  output_scale,
  gate,
  up,
  down,
  q,
  k,
  v,
  q_norm,
  k_norm,
  q_bias,
  k_bias,
  v_bias,
  fused_qkv,  // the rows of q, k and v in one tensor
  fused_qkv_bias,
  fused_gate_up,
  fused_qkv_z,  // of DeltaNet, as is the next
  fused_b_a,
  attention_out,
  qkv,
  z,
  a,
  b,
  convolution,
  decay,
  dt_bias,
  gated_norm,
  delta_net_out,
  router,
  router_norm,
  expert_gate,
  expert_up,
  expert_gate_up,  // each expert's gate above its up, in one tensor
  expert_down,
  expert_scales,
  expert_norm,
  expert_post_norm,
  shared_gate,
  shared_post_norm,
};

// Gives each part in the Model's conventions and in the shape asked for, or refuses.
class WeightSource {
 public:
  virtual ~WeightSource() = default;
  [[nodiscard]] virtual bool has_head() const = 0;
  // Whether it keeps a layer's matrices in one of the fused parts.
  [[nodiscard]] virtual bool has_fused(Part /*part*/, int /*layer*/) const { return false; }
  virtual Weights matrix(Part part, int layer, int rows, int cols) = 0;
  virtual std::vector<float> vector(Part part, int layer, int size) = 0;
  // A matrix of that shape for each of `count` experts.
  virtual std::vector<Weights> experts(Part part, int layer, int count, int rows, int cols) = 0;
};

void check_head_dim(int head_dim);

// Checks the dimensions of `outline`, a Model whose layers have only their mixers, and fills in
// every weight.
Model assemble(Model outline, WeightSource& source);

}  // namespace abba::decode
