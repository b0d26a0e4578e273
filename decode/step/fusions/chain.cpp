// Consecutive norms and GEMVs whose variants are `chained` become one persistent CUDA kernel.

#include "kernels/chain/chain.hpp"

#include "decode/step/fusion.hpp"

namespace abba::decode {
namespace {

#ifdef ABBA_HAS_CUDA

// `calls` are GEMVs, each after at most one norm.
std::vector<Link> links_of(std::span<const Call> calls) {
  std::vector<Link> links;
  std::optional<Norm> norm;
  for (const Call& call : calls) {
    if (const auto* gemv = std::get_if<Gemv>(&call)) {
      links.push_back({std::exchange(norm, std::nullopt), *gemv});
    } else {
      norm = std::get<Norm>(call);
    }
  }
  return links;
}

template <class Arguments>
bool is_chained(std::span<const Operation> operations, size_t index) {
  return call_at<Arguments>(operations, index) != nullptr && operations[index].variant->chained;
}

std::optional<Fused> longest_chain(std::span<const Operation> next, const FusionTarget& target) {
  std::vector<Call> calls;
  size_t taken = 0;
  while (true) {
    const size_t gemv = taken + (is_chained<Norm>(next, taken) ? 1 : 0);
    if (!is_chained<Gemv>(next, gemv)) break;
    for (size_t i = taken; i <= gemv; ++i) calls.push_back(next[i].call);
    if (!cuda::can_chain(links_of(calls), target.device)) break;
    taken = gemv + 1;
  }
  if (taken == 0) return std::nullopt;
  Fused fused{taken};
  fused.operation.members.assign(next.begin(), next.begin() + static_cast<ptrdiff_t>(taken));
  fused.operation.run_members = [arrivals = target.memory.chain_arrivals.data(),
                                 workspace = target.memory.chain_workspace.data(),
                                 device = target.device](std::span<const Call> bound, Queue queue) {
    const std::vector<Link> links = links_of(bound);
    cuda::can_poll(links, device) ? cuda::run_polled_chain(links, device, workspace, queue)
                                  : cuda::run_chain(links, arrivals, queue);
  };
  return fused;
}

#else

std::optional<Fused> longest_chain(std::span<const Operation>, const FusionTarget&) {
  return std::nullopt;
}

#endif

}  // namespace

const Fusion kChain{.decider = Fusion::Decider::variants, .match = longest_chain};

}  // namespace abba::decode
