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

// One dim of a head. It takes nothing from an earlier kernel until it fetches.
class Thread {
 public:
  struct Normalized {
    float unit;   // N(x), which is the value that a key makes
    float value;  // what is rotated, rounded to bf16
  };

  const Head head;
  const int dim = threadIdx.x;
  const bool active = dim < head.write.pool.head_dim;

  __device__ explicit Thread(const PoolWrite& write)
      : head{write, static_cast<int>(blockIdx.y), static_cast<int>(blockIdx.x)} {}

  // Comes before fetch() and normalize().
  __device__ void prepare() {
    if (active && head.bias() != nullptr) bias_ = head.bias()[dim];
    if (active && head.weight() != nullptr) weight_ = head.weight()[dim];
    source_ = as_a_whole(static_cast<const uint16_t*>(head.source().data) + dim);
  }

  __device__ uint32_t fetch() const { return active ? *source_ : 0; }

  __device__ Normalized normalize(uint32_t fetched) const {
    __shared__ float warp_sums[kMaxHeadDim / kWarp];
    float x = unpack_one(fetched, Scalar::bf16);
    if (head.bias() != nullptr) x = rounded(x + bias_, Scalar::bf16);
    const float sum = warp_sum(x * x);
    if (lane_id() == 0) warp_sums[dim / kWarp] = sum;
    __syncthreads();
    const float squares = warp_sum(lane_id() < blockDim.x / kWarp ? warp_sums[lane_id()] : 0);
    const float unit = x * inverse_rms(squares, head.write.pool.head_dim, head.write.eps);
    return {unit, head.normalized() ? rounded(unit * weight_, Scalar::bf16) : x};
  }

  __device__ Head::Angle angle(int position) const {
    return head.turns(dim) ? head.angle(dim, position) : Head::Angle{};
  }

  __device__ float rotate(float value, Head::Angle by) const {
    __shared__ float n[kMaxHeadDim];
    n[dim] = value;
    __syncthreads();
    return head.turns(dim) ? head.turn(n, dim, by) : value;
  }

  __device__ void put(uint16_t* to, float value) const {
    if (active) store_one({to, Scalar::bf16}, dim, value);
  }
  __device__ float from_scratch() const {
    return active ? load_one({head.scratch(), Scalar::bf16}, dim) : 0;
  }

 private:
  const uint16_t* source_ = nullptr;
  float bias_ = 0;
  float weight_ = 1;
};

// All that a thread takes from its row's position and page.
struct Slot {
  int position, page;
  Head::Angle angle;
  uint16_t* destination;

  __device__ Slot(const Thread& thread, int position, int page)
      : position(position),
        page(page),
        angle(thread.angle(position)),
        destination(as_a_whole(thread.head.destination(position, page))) {}
};

// While the previous kernel runs, it works out its slot on a guess. The projection and what checks
// that guess then come in one trip to memory.
__global__ void pool_write_fused(const __grid_constant__ PoolWrite write, bool holds_back) {
  if (!holds_back) release_next_kernel();
  Thread thread(write);
  thread.prepare();
  const int row = thread.head.row;
  const int32_t* pages = write.batch.pages_of(row);
  const int guessed = guessed_position(write.batch, row);
  const int32_t* entry = as_a_whole(pages + guessed / kPageSlots);
  const int guessed_page = guess(entry);
  Slot slot(thread, guessed, write.pool.holds(guessed_page) ? guessed_page : 0);
  await_previous_kernel();
  if (holds_back) release_next_kernel();

  const uint32_t fetched = thread.fetch();
  const int page = *entry;
  const int position = checked_position(write.batch, row);
  if (position != slot.position || page != slot.page) {
    slot = {thread, position, checked_page(write.pool, pages, position)};
  }
  const auto [unit, value] = thread.normalize(fetched);
  if (thread.head.makes_value()) thread.put(slot.destination + write.pool.value_offset(), unit);
  thread.put(slot.destination, thread.rotate(value, slot.angle));
}

// Gives the row's position, once the previous kernel has ended.
__device__ inline int start(const PoolWrite& write) {
  release_next_kernel();
  await_previous_kernel();
  const int position = checked_position(write.batch, blockIdx.y);
  checked_page(write.pool, write.batch.pages_of(blockIdx.y), position);
  return position;
}

__global__ void pool_write_normalize(const __grid_constant__ PoolWrite write) {
  start(write);
  Thread thread(write);
  thread.prepare();
  const auto [unit, value] = thread.normalize(thread.fetch());
  if (thread.head.makes_value()) thread.put(thread.head.value().scratch(), unit);
  thread.put(thread.head.scratch(), value);
}

__global__ void pool_write_rotate(const __grid_constant__ PoolWrite write) {
  const int position = start(write);
  const Thread thread(write);
  thread.put(thread.head.scratch(), thread.rotate(thread.from_scratch(), thread.angle(position)));
}

__global__ void pool_write_scatter(const __grid_constant__ PoolWrite write) {
  const int position = start(write);
  const Thread thread(write);
  thread.put(thread.head.destination(position), thread.from_scratch());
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
  // One long row's attention is quicker if it starts only once the previous kernel has left the
  // SMs. With more rows or fewer keys, the head start is worth more.
  constexpr int kFewKeys = 2048;
  const bool holds_back = write.batch.rows() == 1 && write.batch.limit > kFewKeys;
  launch(prep::pool_write_fused, prep::over_heads(write, Head::inputs(write)), queue, write,
         holds_back);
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
