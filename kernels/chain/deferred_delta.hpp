#pragma once

// One token's DeltaNet on CUDA, which stores a head's S only once in several calls.
//
// Writing S costs more than reading it, and slows the weights of the chain that follows. A token's
// update of S is small, so that is kept instead, and each call makes the kept ones again while it
// waits for its inputs. The outputs have the bits of delta_net_sliced().

#include "kernels/delta_net/delta_net.hpp"

namespace abba {

inline constexpr int kDeferredTokens = 4;
// For each head of each sequence.
inline constexpr int kDeferredUpdateFloats = kDeferredTokens * (2 * kMaxDeltaDim + 4) + 4;

namespace cuda {

// Reads only shapes and types.
bool can_defer(const DeltaNet& net);

// `updates` is 16-byte aligned, and belongs to `net.state`: zero it whenever that is set. From then
// on S is some tokens behind, so only this function may use it. Both are read and written while
// earlier kernels may still run, so a call must not overlap the last one on the same state.
void run_deferred_delta_net(const DeltaNet& net, float* updates, Queue queue);

}  // namespace cuda
}  // namespace abba
