// A gate and an up projection of one encoding become the two-matrix GEMV, which reads x once.

#include "decode/step/fusion.hpp"

namespace abba::decode {
namespace {

// `Product` is a Gemv or an ExpertGemv.
template <class Product>
std::optional<Fused> join(std::span<const Operation> next, const char* site) {
  const auto* gate = call_at<Product>(next, 0);
  const auto* up = call_at<Product>(next, 1);
  if (gate == nullptr || up == nullptr || up->gate != gate->y.data ||
      up->weights.encoding != gate->weights.encoding) {
    return std::nullopt;
  }
  Product both = *up;
  both.weights = gate->weights;
  both.up = up->weights;
  both.gate = nullptr;
  const Operand second{field_of<Product, &Product::up>, next[1].weights.front().parts};
  return Fused{2, {site, both, {next[0].weights.front(), second}}};
}

std::optional<Fused> join_gate_and_up(std::span<const Operation> next, const FusionTarget&) {
  if (auto dense = join<Gemv>(next, "ffn_gate_up")) return dense;
  return join<ExpertGemv>(next, "expert_gate_up");
}

}  // namespace

const Fusion kGateUp{.match = join_gate_and_up};

}  // namespace abba::decode
