#include "decode/model/experts.hpp"

#include <cmath>

#include "decode/model/architecture.hpp"
#include "kernels/common/require.hpp"
#include "kernels/experts/experts.hpp"

namespace abba::decode {
namespace {

constexpr int kMaxExpertFfn = 1 << 16;

// Routing reads plain values. A router is small, and seldom quantized.
Weights widened(const Weights& router, Model& model) {
  const Matrix& matrix = router.matrix;
  if (is_dense(matrix.encoding)) return router;
  Weights wide{{.rows = matrix.rows, .cols = matrix.cols}, router.seed, router.deviation};
  if (matrix.data == nullptr) return wide;
  const auto values = std::make_shared<std::vector<float>>();
  for (int row = 0; row < matrix.rows; ++row) {
    for (int col = 0; col < matrix.cols; ++col) {
      values->push_back(static_cast<float>(weight_at(matrix, row, col)));
    }
  }
  wide.matrix.data = reinterpret_cast<const std::byte*>(values->data());
  model.mappings.push_back(values);
  return wide;
}

void fill_expert_matrices(const Model& model, int index, WeightSource& source, Experts& experts) {
  const int count = model.experts.count;
  const int ffn = model.experts.ffn;
  if (source.has_fused(Part::expert_gate_up, index)) {
    for (const Weights& both :
         source.experts(Part::expert_gate_up, index, count, 2 * ffn, model.hidden)) {
      const std::vector<Weights> halves = unstacked(both, 2);
      experts.gate.push_back(halves[0]);
      experts.up.push_back(halves[1]);
    }
  } else {
    experts.gate = source.experts(Part::expert_gate, index, count, ffn, model.hidden);
    experts.up = source.experts(Part::expert_up, index, count, ffn, model.hidden);
  }
  experts.down = source.experts(Part::expert_down, index, count, model.hidden, ffn);
  for (const auto* all : {&experts.gate, &experts.up, &experts.down}) {
    for (const Weights& expert : *all) {
      if (expert.matrix.encoding == all->front().matrix.encoding) continue;
      refuse("the experts of layer " + std::to_string(index), "differ in type at one projection");
    }
  }
}

}  // namespace

void read_experts(const Settings& config, std::string_view used_key, Model& outline) {
  // transformers writes the first name, and reads both.
  outline.experts = {
      .count = config.count(config.has("num_local_experts") ? "num_local_experts" : "num_experts"),
      .used = config.count(used_key),
      .ffn = config.count("moe_intermediate_size")};
  for (Layer& layer : outline.layers) layer.routed = true;
}

ExpertShape read_gguf_experts(const Settings& metadata, const std::string& prefix) {
  constexpr int kSoftmax = 1;
  if (const std::string key = prefix + "expert_gating_func";
      metadata.count(key, kSoftmax) > kSoftmax) {
    metadata.decline(key, "is not a softmax, the only routing that abba supports");
  }
  metadata.forbid(prefix + "expert_weights_scale", "a factor on the experts' shares");
  return {.count = metadata.count(prefix + "expert_count"),
          .used = metadata.count(prefix + "expert_used_count"),
          .ffn = metadata.count(prefix + "expert_feed_forward_length")};
}

void check_experts(Model& model) {
  ExpertShape& shape = model.experts;
  if (std::ranges::none_of(model.layers, &Layer::routed)) {
    shape = {};
    return;
  }
  require_within(shape.count, 1, kMaxExperts, "the number of experts");
  require_within(shape.used, 1, std::min(shape.count, kMaxUsedExperts),
                 "the number of experts for a token");
  require_within(shape.ffn, 1, kMaxExpertFfn, "an expert's feed-forward size");
}

void fill_experts(Model& model, int index, WeightSource& source) {
  Experts& experts = model.layers[index].experts;
  const int hidden = model.hidden;
  experts.router = widened(source.matrix(Part::router, index, model.experts.count, hidden), model);
  fill_expert_matrices(model, index, source, experts);
  switch (rules_of(model.architecture).shared_expert) {
    case SharedExpert::none: break;
    case SharedExpert::gated:
      experts.shared_gate = source.vector(Part::shared_gate, index, hidden);
      break;
    case SharedExpert::normed:
      experts.router_norm = source.vector(Part::router_norm, index, hidden);
      for (float& weight : experts.router_norm) weight /= std::sqrt(static_cast<float>(hidden));
      experts.scales = source.vector(Part::expert_scales, index, model.experts.count);
      experts.norm = source.vector(Part::expert_norm, index, hidden);
      experts.post_norm = source.vector(Part::expert_post_norm, index, hidden);
      experts.shared_post_norm = source.vector(Part::shared_post_norm, index, hidden);
      break;
  }
}

std::vector<Weights> unstacked(const Weights& stack, int count) {
  std::vector<Weights> parts;
  Matrix next = stack.matrix;
  next.rows /= count;
  for (int i = 0; i < count; ++i) {
    parts.push_back({next});
    if (next.data != nullptr) next.data += data_bytes(next);
    if (next.scales != nullptr) next.scales += scale_bytes(next);
    if (next.biases != nullptr) next.biases += bias_bytes(next);
  }
  return parts;
}

}  // namespace abba::decode
