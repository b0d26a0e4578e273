#pragma once

// Consecutive GEMVs, and the norms before them, as one persistent CUDA kernel (sm_90 on).
// Weights stream without a pause from each GEMV into the next, which separate launches cannot do.
// The results have the bits of the 1,024-thread norm and of the tiled or dense tensor GEMVs.

#include <optional>
#include <span>

#include "kernels/device/device.hpp"
#include "kernels/gemv/gemv.hpp"
#include "kernels/norm/norm.hpp"

namespace abba {

// Several blocks may work out one norm, so no output of a link may overlap one of its inputs.
struct Link {
  std::optional<Norm> norm;  // its y is the GEMV's x
  Gemv gemv;                 // of the chain's one encoding and number of rows
};

inline constexpr int kMaxLinks = 4;
inline constexpr int kMaxChainedNorm = 5120;

inline constexpr int64_t kChainWorkspaceBytes = 3080 << 10;

namespace cuda {

// What every kind of chain asks. Like the tests below, it reads only shapes and addresses, and
// ignores the order of the weights. Links wait for one another, so on a device that is not ours
// alone there can be only one.
bool are_chainable(std::span<const Link> links, const Capabilities& device);
void check_links(std::span<const Link> links, Order order);

// For one row of x, and tiled weights.
bool can_chain(std::span<const Link> links, const Capabilities& device);

// `arrivals` is zeroed once, and then belongs to one queue's chains. One link needs none. The chain
// needs every SM of the device at once: it traps rather than wait for ever for a block.
void run_chain(std::span<const Link> links, uint64_t* arrivals, Queue queue);

// A faster chain with the same bits, for links that each read what the one before wrote, as those
// of a layer do. `workspace` is kChainWorkspaceBytes, zeroed once, and then belongs to one queue's
// chains. It too needs every SM at once.
bool can_poll(std::span<const Link> links, const Capabilities& device);
void run_polled_chain(std::span<const Link> links, const Capabilities& device, std::byte* workspace,
                      Queue queue);

// The same for 2 to 8 rows of x, which are packed. One link needs no workspace.
bool can_chain_batch(std::span<const Link> links, const Capabilities& device);
void run_batch_chain(std::span<const Link> links, const Capabilities& device, std::byte* workspace,
                     Queue queue);

// Runs one link on the current card, if can_chain_batch() there.
bool try_lone_batch(const Gemv& gemv, Queue queue);

// And for one row of x, and canonical f16 or bf16 weights.
bool can_chain_dense(std::span<const Link> links, const Capabilities& device);
void run_dense_chain(std::span<const Link> links, const Capabilities& device, std::byte* workspace,
                     Queue queue);

using PolledChain = decltype(&run_polled_chain);

// The polled chain that takes these links, of whatever rows and weights, or null.
inline PolledChain polled_chain_for(std::span<const Link> links, const Capabilities& device) {
  if (can_chain_dense(links, device)) return run_dense_chain;
  if (can_chain_batch(links, device)) return run_batch_chain;
  return can_poll(links, device) ? run_polled_chain : nullptr;
}

}  // namespace cuda
}  // namespace abba
