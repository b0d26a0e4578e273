#pragma once

// What the kernel is given, and what a block keeps in shared memory.
//
// A link's outputs (a tile of rows, or a tile of each of two matrices) are dealt to the blocks in
// turn, going on from where the last link's ended, so that no block has the odd ones of every link.
// A block's items are the chunks of its outputs. Item n arrives in stage n mod `stages` of the
// block's ring, in phase n / `stages` of that stage's barriers.

#include "kernels/chain/polled/mailbox.cuh"
#include "kernels/common/bulk_copy.cuh"
#include "kernels/gemv/tile_product.cuh"

namespace abba::cuda::polled {

// Warps. With these registers, an SM also has room for a token mixer's block.
inline constexpr int kMultipliers = 12;
inline constexpr int kHelpers = 3;
inline constexpr int kWarps = kMultipliers + kHelpers + 1;
inline constexpr int kThreads = kWarps * kWarp;
inline constexpr int kRegisters = 72;

// Copies in flight, while earlier kernels run and afterwards. More would only queue in front of
// those kernels' loads, and of the polls.
inline constexpr int kFirstWindow = 6;
inline constexpr int kLeastWindow = 12;
inline constexpr int kMostWindow = 16;
inline constexpr int kMostStages = 48;

inline constexpr int kNoMailbox = -1;

struct NormPlan {
  const float* weight;
  const float* branch_weight;
  const void* residual;  // unless it comes by mailbox
  int residual_mailbox = kNoMailbox;
  int sum_mailbox = kNoMailbox;
  float eps;
  float sum_scale;
  Scalar residual_type;
  Scalar sum_type;
  bool gives_group_sums;
  void* sum;
  void* y;
  void* group_sums;
};

// A Link, small enough to cost few misses of the constant cache. An output that a later link
// overwrites is null.
struct LinkPlan {
  const std::byte* matrices[2];
  int rows;
  int cols;
  int row_bytes;  // of a row of tiles
  int chunks;
  int gated;  // 0 or 1: a shift from outputs to slots

  int first_block;     // that has tile 0
  int fewest_outputs;  // of a block
  int extra_outputs;   // the blocks that have one more

  int x_mailbox = kNoMailbox;
  int y_mailbox = kNoMailbox;
  void* y;
  float cap;
  Scalar y_type;
  Epilogue epilogue;

  // Offsets in shared memory.
  int x_at;       // as each lane loads it, and padded to whole chunks
  int x_sums_at;  // [chunk][group][block]
  int sums_at;    // [slot][chunk][row]
  int ready_at;   // a barrier for each chunk, which completes when its x and sums of x are there
  int summed_at;  // a barrier for each output, which completes when all its items are done

  bool has_norm;
  NormPlan norm;
};

struct ChainPlan {
  int count;
  int stages;
  int ring_at;
  const void* x;  // the first link's
  Workspace* workspace;
  NextWeights next;
  int window;       // copies in flight
  bool prefetches;  // into the L2, beyond the ring
  LinkPlan links[kMaxLinks];
};

// This block's outputs of a link: tiles first_tile, first_tile + gridDim.x, and so on.
struct Share {
  int first_tile;
  int outputs;

  __device__ explicit Share(const LinkPlan& link) {
    first_tile = blockIdx.x - link.first_block;
    if (first_tile < 0) first_tile += gridDim.x;
    outputs = link.fewest_outputs + (first_tile < link.extra_outputs ? 1 : 0);
  }
  __device__ int items(const LinkPlan& link) const { return outputs * link.chunks << link.gated; }
};

// All an item's arithmetic is done beforehand: the loops that use it have no instruction to spare.
struct alignas(16) Item {
  struct alignas(16) Data {  // offsets in shared memory
    uint32_t weights, x, x_sums, sums;
  } data;
  struct alignas(16) Signals {  // offsets of barriers, and the stage's phase
    uint32_t stage, phase, ready, summed;
  } signals;
  const std::byte* source;
  uint32_t bytes;
  uint32_t blocks;
};

struct StageBarriers {
  uint64_t full;
  uint64_t empty;
};

// The start of shared memory. The items follow it.
struct alignas(128) Header {
  StageBarriers stages[kMostStages];
  uint64_t normed[kMaxLinks];
  uint64_t has_mailboxes;
  std::byte* mailboxes;
  float warp_sums[2][kWarp];
};

template <class T>
__device__ T* in_shared(int offset) {
  extern __shared__ __align__(128) std::byte shared[];
  return reinterpret_cast<T*>(shared + offset);
}
__device__ inline Header& header() { return *in_shared<Header>(0); }
__device__ inline Item& item_at(int number) { return in_shared<Item>(sizeof(Header))[number]; }

__device__ inline std::byte* await_mailboxes() {
  await_phase(&header().has_mailboxes);
  return header().mailboxes;
}

// For a barrier that counts warps. It releases what any lane has written.
__device__ inline void warp_arrive(uint64_t* barrier) {
  __syncwarp();
  if (lane_id() == 0) arrive(barrier);
}

}  // namespace abba::cuda::polled
