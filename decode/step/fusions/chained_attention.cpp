// A pool write and its attention become one CUDA kernel, if both their variants are `chained`.

#include "decode/step/fusion.hpp"
#include "kernels/chain/attention/attention.hpp"

namespace abba::decode {
namespace {

std::optional<Fused> write_and_attend([[maybe_unused]] std::span<const Operation> next,
                                      [[maybe_unused]] const FusionTarget& target) {
#ifdef ABBA_HAS_CUDA
  if (is_chained<PoolWrite>(next, 0) && is_chained<Attention>(next, 1) &&
      cuda::can_chain(std::get<PoolWrite>(next[0].call), std::get<Attention>(next[1].call),
                      target.device)) {
    Fused fused{2};
    fused.operation.members = {next[0], next[1]};
    fused.operation.run_members = [workspace = target.state.activations.attention_workspace.data(),
                                   device = target.device](std::span<const Call> calls,
                                                           Queue queue) {
      cuda::run_chained_attention(std::get<PoolWrite>(calls[0]), std::get<Attention>(calls[1]),
                                  device, workspace, queue);
    };
    return fused;
  }
#endif
  return std::nullopt;
}

}  // namespace

const Fusion kChainedAttention{.decider = Fusion::Decider::variants, .match = write_and_attend};

}  // namespace abba::decode
