// Pool-write prep, a block a head and a thread a dim:
//
//   fused  one kernel, from the projections to the pool
//   split  three, through scratch memory: normalize, rotate, scatter
//
// `by_warp` is `fused` with a warp a head, which works out a head's addresses a quarter as often.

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

constexpr int kHeadsOfABlock = 4;

// A lane has the dims that its place would have in each of `fused`'s warps, up to kRounds.
template <int kRounds>
__global__ void __launch_bounds__(kHeadsOfABlock* kWarp)
    pool_write_by_warp(const __grid_constant__ PoolWrite write) {
  __shared__ float heads[kHeadsOfABlock][kRounds * kWarp];
  const Head head{write, static_cast<int>(blockIdx.y),
                  static_cast<int>(blockIdx.x * kHeadsOfABlock + warp_id())};
  const auto each_dim = [&](const auto& visit) {
#pragma unroll
    for (int i = 0; i < kRounds; ++i) {
      if (i * kWarp + lane_id() < write.pool.head_dim) visit(i, i * kWarp + lane_id());
    }
  };
  release_next_kernel();
  await_previous_kernel();
  if (head.index >= Head::inputs(write)) return;

  float x[kRounds] = {};
  const Input source = head.source();
  each_dim([&](int i, int dim) { x[i] = load_one(source, dim); });
  const int position = checked_position(write.batch, head.row);
  checked_page(write.pool, write.batch.pages_of(head.row), position);
  if (const float* bias = head.bias())
    each_dim([&](int i, int dim) { x[i] = rounded(x[i] + bias[dim], Scalar::bf16); });

  if (head.normalized() || head.makes_value()) {
    float squares = 0;
#pragma unroll
    for (int i = 0; i < kRounds; ++i) {
      const float sum = warp_sum(x[i] * x[i]);
      if (lane_id() == i) squares = sum;
    }
    const float inverse = inverse_rms(warp_sum(squares), write.pool.head_dim, write.eps);
    if (head.makes_value()) {
      const Output value{head.value().destination(position), Scalar::bf16};
      each_dim([&](int i, int dim) { store_one(value, dim, x[i] * inverse); });
    }
    if (const float* weight = head.weight(); head.normalized()) {
      each_dim([&](int i, int dim) {
        x[i] = rounded(x[i] * inverse * (weight != nullptr ? weight[dim] : 1), Scalar::bf16);
      });
    }
  }

  float* n = heads[threadIdx.x / kWarp];
  each_dim([&](int i, int dim) { n[dim] = x[i]; });
  __syncwarp();
  each_dim([&](int i, int dim) { x[i] = head.rotate(n, dim, position); });
  const Output out{head.destination(position), Scalar::bf16};
  each_dim([&](int i, int dim) { store_one(out, dim, x[i]); });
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

void pool_write_by_warp(const PoolWrite& write, Queue queue) {
  check(write);
  const int dim = write.pool.head_dim;
  const dim3 grid(ceil_div(Head::inputs(write), prep::kHeadsOfABlock), write.batch.rows());
  launch(dim <= 128   ? prep::pool_write_by_warp<4>
         : dim <= 256 ? prep::pool_write_by_warp<8>
                      : prep::pool_write_by_warp<kMaxHeadDim / kWarp>,
         {grid, prep::kHeadsOfABlock * kWarp}, queue, write);
}

void pool_write_split(const PoolWrite& write, Queue queue) {
  check_split(write);
  launch(prep::pool_write_normalize, prep::over_heads(write, Head::inputs(write)), queue, write);
  launch(prep::pool_write_rotate, prep::over_heads(write, Head::rotated(write)), queue, write);
  launch(prep::pool_write_scatter, prep::over_heads(write, Head::count(write)), queue, write);
}

}  // namespace abba::cuda
