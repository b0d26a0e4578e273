#pragma once

// A pool write and the attention that reads it, for one token of each sequence, as one CUDA kernel
// (sm_90 on). The results have the bits of the fused pool write and of attention_tensor() with 64
// splits.

#include "kernels/attention/attention.hpp"
#include "kernels/device/device.hpp"
#include "kernels/pool_write/pool_write.hpp"

namespace abba {

inline constexpr int64_t kAttentionWorkspaceBytes = 8 << 20;

namespace cuda {

// Reads only shapes and addresses. The limit or the window must allow a row at most 2,048 keys, and
// the workspace must hold every run's results. The kernel's blocks wait for one another, so the
// device must be ours alone.
bool can_chain(const PoolWrite& write, const Attention& attention, const Capabilities& device);

// `workspace` is kAttentionWorkspaceBytes, zeroed once, and then belongs to one queue's calls. No
// sequence may read the slot that another writes. Like a recurrent state, the keys of earlier
// positions are read while earlier kernels may still run.
void run_chained_attention(const PoolWrite& write, const Attention& attention,
                           const Capabilities& device, std::byte* workspace, Queue queue);

}  // namespace cuda
}  // namespace abba
