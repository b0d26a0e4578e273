// Pool-write prep, a block a head and a thread a dim:
//
//   fused  one kernel, from the projections to the pool
//   split  three, through scratch memory: normalize, rotate, scatter

#include "kernels/common/activation.hpp"
#include "kernels/common/memory.cuh"
#include "kernels/common/paging.cuh"
#include "kernels/pool_write/heads.hpp"

namespace abba::cuda {
namespace prep {

struct Thread {
  Head head;
  int dim;
  bool active;
  int position;
};

// Asks the L2 for this head's weights and, on a guess at the position, its cosines and sines.
__device__ inline void prefetch_tables(const PoolWrite& write) {
  const Head head{write, static_cast<int>(blockIdx.y), static_cast<int>(blockIdx.x)};
  const int dim = threadIdx.x;
  const int half = write.rotary_dims / 2;
  if (head.weight() != nullptr && dim < write.pool.head_dim) prefetch_line(head.weight() + dim);
  if (head.bias() != nullptr && dim < write.pool.head_dim) prefetch_line(head.bias() + dim);
  if (dim >= half) return;
  const int64_t entry = int64_t{guessed_position(write.batch, head.row)} * half + dim;
  prefetch_line(write.cos.data() + entry);
  prefetch_line(write.sin.data() + entry);
}

__device__ inline Thread start(const PoolWrite& write, bool ahead = false) {
  release_next_kernel();
  if (ahead) prefetch_tables(write);
  await_previous_kernel();
  const int row = blockIdx.y;
  const int position = checked_position(write.batch, row);
  checked_page(write.pool, write.batch.pages_of(row), position);
  const int dim = threadIdx.x;
  return {{write, row, static_cast<int>(blockIdx.x)}, dim, dim < write.pool.head_dim, position};
}

__device__ inline void put(const Thread& thread, uint16_t* head, float value) {
  if (thread.active) store_one({head, Scalar::bf16}, thread.dim, value);
}

// This dim of the head, rounded to bf16. Stores the value that a key makes, if `value` is given.
__device__ inline float normalize(const Thread& thread, uint16_t* value) {
  __shared__ float warp_sums[kMaxHeadDim / kWarp];
  const Head& head = thread.head;
  float x = thread.active ? load_one(head.source(), thread.dim) : 0;
  if (thread.active && head.bias() != nullptr) {
    x = rounded(x + head.bias()[thread.dim], Scalar::bf16);
  }
  const float weight = thread.active && head.weight() != nullptr ? head.weight()[thread.dim] : 1;
  const float sum = warp_sum(x * x);
  if (lane_id() == 0) warp_sums[threadIdx.x / kWarp] = sum;
  __syncthreads();
  const float squares = warp_sum(lane_id() < blockDim.x / kWarp ? warp_sums[lane_id()] : 0);
  const float unit = x * inverse_rms(squares, head.write.pool.head_dim, head.write.eps);
  if (value != nullptr) put(thread, value, unit);
  return head.normalized() ? rounded(unit * weight, Scalar::bf16) : x;
}

__device__ inline float rotate(const Thread& thread, float value) {
  __shared__ float n[kMaxHeadDim];
  n[thread.dim] = value;
  __syncthreads();
  return thread.head.rotate(n, thread.dim, thread.position);
}

__device__ inline float from_scratch(const Thread& thread) {
  return thread.active ? load_one({thread.head.scratch(), Scalar::bf16}, thread.dim) : 0;
}

__global__ void pool_write_fused(const __grid_constant__ PoolWrite write, bool ahead) {
  const Thread thread = start(write, ahead);
  const Head& head = thread.head;
  const float n =
      normalize(thread, head.makes_value() ? head.value().destination(thread.position) : nullptr);
  put(thread, head.destination(thread.position), rotate(thread, n));
}

__global__ void pool_write_normalize(const __grid_constant__ PoolWrite write) {
  const Thread thread = start(write);
  const Head& head = thread.head;
  put(thread, head.scratch(),
      normalize(thread, head.makes_value() ? head.value().scratch() : nullptr));
}

__global__ void pool_write_rotate(const __grid_constant__ PoolWrite write) {
  const Thread thread = start(write);
  put(thread, thread.head.scratch(), rotate(thread, from_scratch(thread)));
}

__global__ void pool_write_scatter(const __grid_constant__ PoolWrite write) {
  const Thread thread = start(write);
  put(thread, thread.head.destination(thread.position), from_scratch(thread));
}

Geometry over_heads(const PoolWrite& write, int heads) {
  return {dim3(heads, write.batch.rows()), round_up(write.pool.head_dim, kWarp)};
}

}  // namespace prep

void pool_write_fused(const PoolWrite& write, Queue queue) {
  check(write);
  launch(prep::pool_write_fused, prep::over_heads(write, Head::inputs(write)), queue, write,
         queue.overlap);
}

void pool_write_split(const PoolWrite& write, Queue queue) {
  check_split(write);
  launch(prep::pool_write_normalize, prep::over_heads(write, Head::inputs(write)), queue, write);
  launch(prep::pool_write_rotate, prep::over_heads(write, Head::rotated(write)), queue, write);
  launch(prep::pool_write_scatter, prep::over_heads(write, Head::count(write)), queue, write);
}

}  // namespace abba::cuda
