#pragma once

// What every polled chain's kernel is given, and how its blocks come by their mailboxes.
//
// A link's outputs (a few rows, or as many of each of two matrices) are dealt to the blocks in
// turn, going on from where the last link's ended, so that no block has the odd ones of every link.

#include "kernels/chain/polled/workspace.cuh"
#include "kernels/common/bulk_copy.cuh"

namespace abba::cuda::polled {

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

// A Link, small enough to cost few misses of the constant cache. Its activations are packed. An
// output that a later link overwrites is null.
struct RoutedLink {
  const std::byte* matrices[2];
  int rows;
  int cols;
  int output_bytes;  // of one matrix
  int gated;         // 0 or 1: a shift from outputs to slots

  int first_block;     // that has output 0
  int fewest_outputs;  // of a block
  int extra_outputs;   // the blocks that have one more

  int x_mailbox = kNoMailbox;  // with a norm, of the norm's x
  int y_mailbox = kNoMailbox;
  void* y;
  float cap;
  Scalar y_type;
  Epilogue epilogue;

  bool has_norm;
  NormPlan norm;
};

// `Plan` adds a kernel's own fields to RoutedLink.
template <class Plan>
struct RoutedChain {
  int count;
  int mailbox_bytes;
  const void* x;  // the first link's
  Workspace* workspace;
  Plan links[kMaxLinks];
};

// This block's outputs of a link: first, first + gridDim.x, and so on.
struct Share {
  int first;
  int outputs;

  __device__ explicit Share(const RoutedLink& link) {
    first = blockIdx.x - link.first_block;
    if (first < 0) first += gridDim.x;
    outputs = link.fewest_outputs + (first < link.extra_outputs ? 1 : 0);
  }
  __device__ int output(int index) const { return first + index * gridDim.x; }
};

template <class T>
__device__ T* in_shared(int offset) {
  extern __shared__ __align__(128) std::byte shared[];
  return reinterpret_cast<T*>(shared + offset);
}

// Every lane of these warps arrives. One could speak for the rest after a __syncwarp(), but that is
// no faster, and racecheck would report the other lanes' accesses as hazards.
__device__ inline void init_barrier_of_warps(uint64_t* barrier, int warps) {
  init_counting_barrier(barrier, warps * kWarp);
}

// In shared memory. One warp opens them, and so shows that the previous kernel has ended.
class Mailboxes {
 public:
  __device__ void init() { init_barrier_of_warps(&opened_, 1); }

  // A lone link needs none.
  template <class Plan>
  __device__ void open(const RoutedChain<Plan>& chain) {
    std::byte* side = chain.count > 1 ? take_side(*chain.workspace, chain.mailbox_bytes) : nullptr;
    if (lane_id() == 0) side_ = side;
    arrive(&opened_);
  }

  __device__ bool are_open() { return has_phase_ended(&opened_, 0); }
  __device__ std::byte* await() {
    await_phase(&opened_);
    return side_;
  }

 private:
  uint64_t opened_;
  std::byte* side_;
};

// Posts element `at` of a GEMV's y, if this lane `stores`. A whole warp calls it. 16-bit elements
// go two to a word, and the odd one is `apart` lanes further on.
template <Scalar kType>
__device__ void post_output(std::byte* mailbox, Scalar type, int at, float y, bool stores,
                            int apart) {
  if (type == Scalar::f32) {
    if (stores) post(mailbox + at * sizeof(float), __float_as_uint(y));
    return;
  }
  const uint32_t bits = to_bits(y, kType);
  const uint32_t pair = bits | __shfl_down_sync(kAllLanes, bits, apart) << 16;
  if (stores && at % 2 == 0) post(mailbox + at * sizeof(uint16_t), pair);
}

struct StageBarriers {
  uint64_t full;
  uint64_t empty;
};

// One thread of each block calls this.
template <class Plan>
__device__ void prefetch_norm_weights(const RoutedChain<Plan>& chain) {
  if (blockIdx.x >= chain.count || !chain.links[blockIdx.x].has_norm) return;
  const RoutedLink& link = chain.links[blockIdx.x];
  for (const float* weight : {link.norm.weight, link.norm.branch_weight}) {
    if (weight != nullptr) bulk_prefetch(weight, link.cols * sizeof(float));
  }
}

}  // namespace abba::cuda::polled
