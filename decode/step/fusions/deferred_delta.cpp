// In a step, a DeltaNet whose variant is `chained` leaves its updates of the state to later steps.

#include "kernels/chain/deferred_delta.hpp"

#include "decode/step/fusion.hpp"

namespace abba::decode {
namespace {

std::optional<Fused> defer_update([[maybe_unused]] std::span<const Operation> next,
                                  [[maybe_unused]] const FusionTarget& target) {
#ifdef ABBA_HAS_CUDA
  if (target.is_step && is_chained<DeltaNet>(next, 0) &&
      cuda::can_defer(std::get<DeltaNet>(next[0].call))) {
    Fused fused{1};
    fused.operation.members = {next[0]};
    fused.operation.run_members = [updates = target.state.deferred_updates(std::get<DeltaNet>(
                                       next[0].call))](std::span<const Call> calls, Queue queue) {
      cuda::run_deferred_delta_net(std::get<DeltaNet>(calls[0]), updates, queue);
    };
    return fused;
  }
#endif
  return std::nullopt;
}

}  // namespace

const Fusion kDeferredDelta{.decider = Fusion::Decider::variants, .match = defer_update};

}  // namespace abba::decode
