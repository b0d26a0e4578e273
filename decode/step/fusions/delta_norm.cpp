// DeltaNet applies the gated norm that follows it.

#include "decode/step/fusion.hpp"

namespace abba::decode {
namespace {

std::optional<Fused> fold_gated_norm(std::span<const Operation> next, const FusionTarget&) {
  const auto* net = call_at<DeltaNet>(next, 0);
  const auto* norm = call_at<GatedNorm>(next, 1);
  if (net == nullptr || norm == nullptr || norm->y.data != net->out.data) return std::nullopt;
  DeltaNet both = *net;
  both.z = norm->z;
  both.norm_weight = norm->weight;
  both.out = norm->out;
  return Fused{2, {next.front().site, both}};
}

bool has_delta_net(const Model& model) { return model.delta_net.value_heads > 0; }

}  // namespace

const Fusion kDeltaNorm{.decider = Fusion::Decider::plan,
                        .match = fold_gated_norm,
                        .site = "delta_fusion",
                        .offered = has_delta_net};

}  // namespace abba::decode
