// The experts' GEMVs of tiled weights on tensor cores, in the sum order of gemv/tile_product.cuh.
// A task is one chunk of one product, and a block's warps take the tasks in turn. The versions:
//
//   direct  prefetches a block's weights into the L2, and loads them into registers
//   bulk    copies them into shared memory, each task's with a barrier of its own
//
// The summed form asks for its weights on a guess at the choices, before the previous kernel has
// ended. These kernels let the next one start only after their own wait, so Route has ended by
// then, and the guess is right. So the memory streams both forms' weights without a pause.

#include "kernels/common/bulk_copy.cuh"
#include "kernels/experts/block.cuh"
#include "kernels/gemv/tile_product.cuh"

namespace abba::cuda {
namespace experts {

static_assert(kOutputs == tile::kRows);

constexpr int kNoGuess = -1;

template <class Tile>
ABBA_PORTABLE int chunks_of(const ExpertGemv& gemv) {
  return ceil_div(gemv.weights.cols, kChunk * Tile::kWeights);
}

// Lane p of a warp has the expert of product p. The L1 is bypassed, since the value may change.
__device__ inline int guess_experts(const ExpertGemv& gemv) {
  if (!gemv.summed() || lane_id() >= gemv.used) return kNoGuess;
  const int expert = __ldcg(gemv.chosen + choice_of(gemv, lane_id()));
  return expert >= 0 && expert < gemv.experts ? expert : kNoGuess;
}

// Shared memory is each task's 16 sums; for bulk copies, then each one's chunk, and its barrier.
template <class Tile, bool kBulk>
struct Tasks {
  static constexpr int kBytes = kChunkBytes<Tile>;
  const ExpertGemv& gemv;
  float* sums;
  int chunks = chunks_of<Tile>(gemv);
  int count = chunks * product_count(gemv);
  int row_bytes = gemv.weights.cols / Tile::kWeights * Tile::kBytes;

  // Visits this warp's tasks, with their product's values of `experts` and `guesses`.
  template <class Visit>
  __device__ void each(int experts, int guesses, const Visit& visit) const {
#pragma unroll 1
    for (int task = warp_id(); task < count; task += blockDim.x / kWarp) {
      const int product = task / chunks;
      visit(task, __shfl_sync(kAllLanes, experts, product),
            __shfl_sync(kAllLanes, guesses, product));
    }
  }

  __device__ std::byte* stage(int task) const {
    return reinterpret_cast<std::byte*>(sums + count * kOutputs) + task * kBytes;
  }
  __device__ uint64_t* barrier(int task) const {
    return reinterpret_cast<uint64_t*>(stage(count)) + task;
  }
  __device__ const std::byte* source(int task, int expert) const {
    const int64_t tile_row = expert * gridDim.y + blockIdx.y;
    return matrix_of(gemv, task / chunks).data + tile_row * row_bytes + task % chunks * kBytes;
  }

  __device__ void request(int task, int expert) const {
    const int size = min(kBytes, row_bytes - task % chunks * kBytes);
    if constexpr (kBulk) {
      if (lane_id() != 0) return;
      expect_bytes(barrier(task), size);
      bulk_copy(stage(task), source(task, expert), size, barrier(task));
    } else {
      for (int at = lane_id() * kLineBytes; at < size; at += kWarp * kLineBytes) {
        prefetch_line(source(task, expert) + at);
      }
    }
  }

  __device__ void load_x(typename Tile::X& x, int task) const {
    if (task >= count) return;
    const Gemv one{.weights = gemv.weights, .x = gemv.x_of(choice_of(gemv, task / chunks))};
    load_x_block<Tile>(x, one, 0, task % chunks * kChunk + lane_id() / 4);
  }

  // `phase` counts the earlier requests for it.
  __device__ void multiply(int task, int expert, int phase, const typename Tile::X& x) const {
    const Chunk<Tile, kBulk> chunk{kBulk ? stage(task) : source(task, expert),
                                   gemv.weights.cols / Tile::kWeights - task % chunks * kChunk};
    typename Tile::Codes codes[kChunk];
#pragma unroll
    for (int b = 0; b < kChunk && !kBulk; ++b) codes[b] = chunk.codes(b);
    const GroupSums<Tile> x_sums = sums_of_x<Tile>(x);
    if constexpr (kBulk) await_phase(barrier(task), phase);
    multiply_one_row(
        chunk, [&](int b) { return kBulk ? chunk.codes(b) : codes[b]; }, x, x_sums,
        sums + task * kOutputs);
  }
};

// An SM has the registers for three blocks of 8 warps, and with bulk copies for a fourth.
template <class Tile, bool kBulk>
__global__ void __maxnreg__(kBulk ? 64 : 80) expert_tiles(const __grid_constant__ ExpertGemv gemv) {
  extern __shared__ __align__(128) float shared[];
  __shared__ float shares[kMaxUsedExperts];
  const Tasks<Tile, kBulk> tasks{gemv, shared};

  // Prologue: ask for the weights of the guessed experts.
  const int guesses = guess_experts(gemv);
  tasks.each(kNoGuess, guesses, [&](int task, int, int guess) {
    if (kBulk && lane_id() == 0) init_barrier(tasks.barrier(task));
    if (guess != kNoGuess) tasks.request(task, guess);
  });
  __syncwarp();
  await_previous_kernel();
  release_next_kernel();

  // Correct: ask for those of the experts that were not guessed.
  typename Tile::X x;
  tasks.load_x(x, warp_id());
  const float share = load_share(gemv);
  const int experts = expert_of(gemv, min(lane_id(), product_count(gemv) - 1));
  tasks.each(experts, guesses, [&](int task, int expert, int guess) {
    if (expert == guess) return;
    if (kBulk && guess != kNoGuess) await_phase(tasks.barrier(task));
    __syncwarp();  // every lane has seen that phase end
    tasks.request(task, expert);
  });

  // Multiply: each task leaves its sums in shared memory.
  tasks.each(experts, guesses, [&](int task, int expert, int guess) {
    tasks.multiply(task, expert, guess != kNoGuess && guess != expert ? 1 : 0, x);
    tasks.load_x(x, task + blockDim.x / kWarp);
  });

  // Reduce: add each product's chunks in order, into its first.
  if (threadIdx.x < kMaxUsedExperts) shares[threadIdx.x] = share;
  __syncthreads();
  const int stride = tasks.chunks * kOutputs;
  for (int i = threadIdx.x; i < product_count(gemv) * kOutputs; i += blockDim.x) {
    float* first = shared + i / kOutputs * stride + i % kOutputs;
    float sum = 0;
#pragma unroll 4
    for (int chunk = 0; chunk < tasks.chunks; ++chunk) sum += first[chunk * kOutputs];
    *first = sum;
  }
  __syncthreads();
  store_outputs(gemv, shares, shared, stride);
}

template <class Tile>
int64_t shared_bytes(const ExpertGemv& gemv, bool bulk) {
  const int64_t tasks = int64_t{chunks_of<Tile>(gemv)} * product_count(gemv);
  return tasks * (kOutputs * size_of(Scalar::f32) + (bulk ? kChunkBytes<Tile> + 8 : 0));
}

// With its static shared memory, a block that asks for this has more than half of an SM's.
int64_t half_of_shared_memory() {
  int index = 0;
  int all = 0;
  int reserved = 0;
  ABBA_CUDA(cudaGetDevice, &index);
  ABBA_CUDA(cudaDeviceGetAttribute, &all, cudaDevAttrMaxSharedMemoryPerMultiprocessor, index);
  ABBA_CUDA(cudaDeviceGetAttribute, &reserved, cudaDevAttrReservedSharedMemoryPerBlock, index);
  return all / 2 - reserved;
}

template <Encoding kEncoding, bool kBulk>
void launch_tiles(const ExpertGemv& gemv, Queue queue, int warps) {
  using Tile = TileProduct<kEncoding>;
  require_within(warps, 1, kMaxWarps, "warps");
  require_multiple(gemv.outputs(), tile::kRows, "an expert's rows");
  // No warp idles in the last round if fewer would need no more rounds.
  const int tasks = chunks_of<Tile>(gemv) * product_count(gemv);
  warps = ceil_div(tasks, ceil_div(tasks, warps));
  // The two forms' blocks share an SM, which must have room for both from the start.
  queue.max_shared = queue.max_shared || kBulk;
  const dim3 grid = grid_of(gemv);
  int64_t bytes = shared_bytes<Tile>(gemv, kBulk);
  // These blocks start early, and would pile up on the few SMs that are emptiest then.
  if (kBulk && gemv.summed() && int64_t{grid.x} * grid.y <= current_multiprocessors()) {
    bytes = std::max(bytes, half_of_shared_memory());
  }
  launch(expert_tiles<Tile, kBulk>, {grid, warps * kWarp, bytes}, queue, gemv);
}

}  // namespace experts

template <Encoding kEncoding>
ABBA_PER_FORMAT void expert_tiles_direct(const ExpertGemv& gemv, Queue queue, int warps) {
  experts::launch_tiles<kEncoding, false>(gemv, queue, warps);
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void expert_tiles_bulk(const ExpertGemv& gemv, Queue queue, int warps) {
  experts::launch_tiles<kEncoding, true>(gemv, queue, warps);
}

void expert_tiles_direct(const ExpertGemv& gemv, Queue queue, int warps) {
  check(gemv, Order::tiles);
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<Tiled F>(F) { expert_tiles_direct<F::kEncoding>(gemv, queue, warps); });
}

void expert_tiles_bulk(const ExpertGemv& gemv, Queue queue, int warps) {
  check(gemv, Order::tiles);
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<Tiled F>(F) { expert_tiles_bulk<F::kEncoding>(gemv, queue, warps); });
}

int64_t expert_tiles_shared_bytes(const ExpertGemv& gemv, bool bulk) {
  constexpr int kStaticBytes = 128;
  return with_format<int64_t>(gemv.weights.encoding, "weights.encoding", [&]<Tiled F>(F) {
    return experts::shared_bytes<TileProduct<F::kEncoding>>(gemv, bulk) + kStaticBytes;
  });
}

}  // namespace abba::cuda
