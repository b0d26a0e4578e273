// A gate and an up projection of one encoding become the two-matrix GEMV, which reads x once.

#include "decode/step/fusion.hpp"

namespace abba::decode {
namespace {

std::optional<Fused> join_gate_and_up(std::span<const Operation> next, const FusionTarget&) {
  const auto* gate = call_at<Gemv>(next, 0);
  const auto* up = call_at<Gemv>(next, 1);
  if (gate == nullptr || up == nullptr || up->gate != gate->y.data ||
      up->weights.encoding != gate->weights.encoding) {
    return std::nullopt;
  }
  Gemv both = *up;
  both.weights = gate->weights;
  both.up = up->weights;
  both.gate = nullptr;
  const Operand second{field_of<Gemv, &Gemv::up>, next[1].weights.front().parts};
  return Fused{2, {"ffn_gate_up", both, {next[0].weights.front(), second}}};
}

}  // namespace

const Fusion kGateUp{.match = join_gate_and_up};

}  // namespace abba::decode
