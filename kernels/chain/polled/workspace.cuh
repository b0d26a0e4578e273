#pragma once

// The mailboxes through which each link of a chain hands its results to every block of the next.
//
// There are two sides. A chain uses one, and clears what the chain before it used of the other, for
// the chain after it; the ends of the kernels order those. Each block keeps its own count.

#include "kernels/chain/chain.hpp"
#include "kernels/common/mailbox.cuh"

namespace abba::cuda::polled {

inline constexpr int kSideBytes = 1536 << 10;
inline constexpr int kMostBlocks = 1024;

struct Workspace {
  struct alignas(8) Turn {
    int side;
    int used_bytes;  // of the other
  };

  std::byte sides[2][kSideBytes];
  Turn turns[kMostBlocks];
};
static_assert(sizeof(Workspace) == kChainWorkspaceBytes);

// One warp of each block calls this, once the previous kernel has ended.
__device__ inline std::byte* take_side(Workspace& workspace, int bytes) {
  const Workspace::Turn turn = workspace.turns[blockIdx.x];
  __syncwarp();
  if (lane_id() == 0) workspace.turns[blockIdx.x] = {1 - turn.side, bytes};
  auto* other = reinterpret_cast<uint4*>(workspace.sides[1 - turn.side]);
  for (int i = blockIdx.x * kWarp + lane_id(); i < turn.used_bytes / 16; i += gridDim.x * kWarp) {
    other[i] = {};
  }
  return workspace.sides[turn.side];
}

}  // namespace abba::cuda::polled
