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

using RunLinks = std::function<void(std::span<const Link>, Queue)>;

// The kernel that can run these links, if any.
RunLinks chain_for(std::span<const Link> links, const FusionTarget& target) {
  const Capabilities device = target.device;
  if (const cuda::PolledChain run = cuda::polled_chain_for(links, device)) {
    return [run, device, workspace = target.state.activations.chain_workspace.data()](
               std::span<const Link> bound, Queue queue) { run(bound, device, workspace, queue); };
  }
  if (!cuda::can_chain(links, device)) return nullptr;
  return [arrivals = target.state.activations.chain_arrivals.data()](
             std::span<const Link> bound, Queue queue) { cuda::run_chain(bound, arrivals, queue); };
}

std::optional<Fused> longest_chain(std::span<const Operation> next, const FusionTarget& target) {
  std::vector<Call> calls;
  size_t taken = 0;
  RunLinks run;
  while (true) {
    const size_t gemv = taken + (is_chained<Norm>(next, taken) ? 1 : 0);
    if (!is_chained<Gemv>(next, gemv)) break;
    for (size_t i = taken; i <= gemv; ++i) calls.push_back(next[i].call);
    RunLinks longer = chain_for(links_of(calls), target);
    if (!longer) break;
    run = std::move(longer);
    taken = gemv + 1;
  }
  if (taken == 0) return std::nullopt;
  Fused fused{taken};
  fused.operation.members.assign(next.begin(), next.begin() + static_cast<ptrdiff_t>(taken));
  fused.operation.run_members = [run](std::span<const Call> bound, Queue queue) {
    run(links_of(bound), queue);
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
