#pragma once

// The GEMM's kernel, for either kind of tensor core. Each multiplying warp has 16 rows of weights,
// which it unpacks into registers, and all warps share the images of x. A Core has
//
//   kBulk                        whether bulk copies feed it
//   start<type, fresh>(sums, fragments, image, stride)
//                                adds the products of some steps, which are `stride` bytes apart,
//                                to the sums; if `fresh`, to zeros
//   finish(sums)                 waits for all that were started
//   as_producer(), as_multiplier()   at the start of each role

#include "kernels/gemm/ring.cuh"

namespace abba::cuda::staged {

// Declare no array of these: CUDA 13.0 leaves some of its elements without their initializers.
using TileSums = Sums[kFragments];

__device__ inline float4 as_vector(const Sums& sums) {
  return {sums.upper[0], sums.upper[1], sums.lower[0], sums.lower[1]};
}

// Every `kStride`th step of a group, from `first` on.
template <class Core, class Tile, int kStride>
__device__ void multiply_steps(TileSums& sums, const typename Tile::Codes& codes, int first,
                               const std::byte* block) {
  Fragment fragments[Tile::kGroupSteps / kStride];
#pragma unroll
  for (int i = 0; i < Tile::kGroupSteps / kStride; ++i)
    fragments[i] = Tile::fragment(codes, first + i * kStride);
  Core::template start<Tile::kType, true>(sums, fragments, block + first * kStepBytes,
                                          kStride * kStepBytes);
  Core::finish(sums);
}

// As add_block(), for a tile of x.
template <class Core, class F, class Tile = typename Stage<F>::Tile>
__device__ void add_block_of_tile(float2 (&pairs)[kFragments][2], const typename Tile::Codes& codes,
                                  const typename Tile::Scales& scales, const std::byte* image,
                                  int block) {
  constexpr bool kApart = Tile::kOddStepUnit != 0;
  const std::byte* steps = image + block * (Tile::kWeights / 16) * kStepBytes;
#pragma unroll
  for (int group = 0; group < Tile::kGroups; ++group) {
    TileSums sums;
    multiply_steps<Core, Tile, kApart ? 2 : 1>(sums, codes, group * Tile::kGroupSteps, steps);
    if constexpr (kApart) {
      TileSums odd;
      multiply_steps<Core, Tile, 2>(odd, codes, group * Tile::kGroupSteps + 1, steps);
#pragma unroll
      for (int j = 0; j < kFragments; ++j) Tile::add_odd_steps(sums[j], odd[j]);
    }
#pragma unroll
    for (int j = 0; j < kFragments; j += 2) {
      float4 x = {};
      if (Tile::kNeedsXSums)
        x = *reinterpret_cast<const float4*>(image + Stage<F>::sums_at(block, group, j));
      const float x_sums[] = {x.x, x.y, x.z, x.w};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Sums& mine = sums[j + i / 2];
        Tile::add_scaled(pairs[j + i / 2][i % 2], mine.upper[i % 2], mine.lower[i % 2], x_sums[i],
                         scales, group);
      }
    }
  }
}

// Leaves a warp's products in its totals, which it adds to once a chunk.
template <class Core, class F>
__device__ void multiply_tiles(const Job& job, Ring<F, 1>& ring, int warp) {
  using Tile = typename Stage<F>::Tile;
  constexpr int kChunkStages = kChunk / Stage<F>::kBlocks;
  const int blocks = job.gemv.weights.cols / Tile::kWeights;
#pragma unroll 1
  for (int chunk = 0; chunk * kChunk < blocks; ++chunk) {
    TileSums sums;
    const int end = min((chunk + 1) * kChunkStages, Stage<F>::count(job));
#pragma unroll 1
    for (int stage = chunk * kChunkStages; stage < end; ++stage) {
      await_phase(ring.full(), ring.phase);
      const Chunk<Tile, true> tiles{ring.weights(warp), blocks - stage * Stage<F>::kBlocks};
#pragma unroll 1
      for (int first = 0; first < Stage<F>::kBlocks; first += 2) {
        typename Tile::Scales scales[2];
        tiles.scales(scales, first);
        float2 pairs[kFragments][2] = {};
#pragma unroll
        for (int b = 0; b < 2; ++b) {
          add_block_of_tile<Core, F>(pairs, tiles.codes(first + b), scales[b], ring.image(0),
                                     first + b);
        }
#pragma unroll
        for (int i = 0; i < 2 * kFragments; ++i) {
          sums[i / 2].upper[i % 2] += pairs[i / 2][i % 2].x;
          sums[i / 2].lower[i % 2] += pairs[i / 2][i % 2].y;
        }
      }
      ring.release();
    }
#pragma unroll
    for (int j = 0; j < kFragments; ++j) {
      float4& total = ring.totals(warp).of[j][lane_id()];
      const float4 before = chunk > 0 ? total : float4{};
      const float4 more = as_vector(sums[j]);
      total = {before.x + more.x, before.y + more.y, before.z + more.z, before.w + more.w};
    }
  }
}

// k is cut into the parts of gemv/dense_tensor.cu, each of which is one run of the tensor cores.
template <class Core, class F, int kXTiles>
__device__ void multiply_dense(const Job& job, Ring<F, kXTiles>& ring, int warp,
                               TileSums (&totals)[kXTiles]) {
  const int stages = Stage<F>::count(job);
  const int part_stages = ceil_div(stages, kDenseParts);
#pragma unroll 1
  for (int first = 0; first < stages; first += part_stages) {
    Sums sums[kXTiles][kFragments] = {};
#pragma unroll 1
    for (int stage = first; stage < min(first + part_stages, stages); ++stage) {
      await_phase(ring.full(), ring.phase);
      Fragment fragments[4];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const uint4 upper = *dense_octet(ring.weights(warp), lane_id() / 4, i * 4 + lane_id() % 4);
        const uint4 lower =
            *dense_octet(ring.weights(warp), lane_id() / 4 + 8, i * 4 + lane_id() % 4);
        fragments[2 * i] = {first_half(upper), first_half(lower)};
        fragments[2 * i + 1] = {second_half(upper), second_half(lower)};
      }
#pragma unroll
      for (int i = 0; i < kXTiles; ++i)
        Core::template start<F::kType, false>(sums[i], fragments, ring.image(i), kStepBytes);
#pragma unroll
      for (TileSums& of_tile : sums) Core::finish(of_tile);
      ring.release();
    }
#pragma unroll
    for (int i = 0; i < 2 * kXTiles * kFragments; ++i) {
      const int tile = i / 2 / kFragments;
      const int j = i / 2 % kFragments;
      totals[tile][j].upper[i % 2] += sums[tile][j].upper[i % 2];
      totals[tile][j].lower[i % 2] += sums[tile][j].lower[i % 2];
    }
  }
}

// The two warps that hold the factors of the same outputs.
__device__ inline void sync_factors(const Gemv& gemv, int warp) {
  if (!gemv.gated()) return __syncwarp();
  asm volatile("bar.sync %0, %1;" ::"r"(1 + warp / 2), "n"(2 * kWarp) : "memory");
}

// Writes the outputs of a warp's totals, 8 of one row a lane. `totals` are those of all warps.
__device__ inline void store_tile(const Job& job, const Totals* totals, int warp, int slot,
                                  int tile) {
  const Gemv& gemv = job.gemv;
  const int step = slots_per_output(gemv);
  const int col = slot_index(gemv, slot) * tile::kRows + lane_id() % 2 * kOctet;
  sync_factors(gemv, warp);
#pragma unroll 1
  for (int within = warp % step * 16 + lane_id() / 2; within < kTileRows; within += 16 * step) {
    const int row = row_in(job, tile, within);
    if (row == gemm::kNoRow || col >= gemv.weights.rows) continue;
    const auto octet_of = [&](int of_warp) {
      const float* first =
          &totals[of_warp].of[within / 8][within % 8 / 2].x + lane_id() % 2 * 2 + within % 2;
      Octet values;
#pragma unroll
      for (int i = 0; i < kOctet; ++i) values[i] = first[16 * i];
      return values;
    };
    Octet y = octet_of(warp - warp % step);
    if (gemv.epilogue != Epilogue::none) {
      const Octet up = octet_of(warp - warp % step + step - 1);
      if (gemv.gate != nullptr)
        y = load_octet(row_of(Input{gemv.gate, Scalar::f32, gemv.weights.rows}, row), col,
                       gemv.weights.rows);
#pragma unroll
      for (int i = 0; i < kOctet; ++i) y[i] = activate(gemv.epilogue, gemv.cap, y[i], up[i]);
    }
    store_octet(row_of(gemv.y, row), col, gemv.weights.rows, y);
  }
  sync_factors(gemv, warp);
}

template <class Core, class F, int kXTiles>
__device__ void run_tasks(const Job& job, Ring<F, kXTiles> ring, const Tasks<kXTiles>& tasks,
                          int warp) {
#pragma unroll 1
  for (int number = blockIdx.x; number < tasks.count(); number += gridDim.x) {
    Sums totals[kXTiles][kFragments] = {};
    if constexpr (Dense<F>) {
      multiply_dense<Core>(job, ring, warp, totals);
    } else {
      multiply_tiles<Core>(job, ring, warp);
    }
    const Task task = tasks[number];
#pragma unroll 1
    for (int tile = 0; tile < kXTiles; ++tile) {
#pragma unroll
      for (int i = 0; i < kXTiles * kFragments && Dense<F>; ++i) {
        if (i / kFragments != tile) continue;
        ring.totals(warp).of[i % kFragments][lane_id()] =
            as_vector(totals[i / kFragments][i % kFragments]);
      }
      store_tile(job, &ring.totals(0), warp, task.first_slot + warp, task.first_tile + tile);
    }
  }
}

// The last four warps are the producers.
template <class Core, class F, int kXTiles>
__global__ void __launch_bounds__(Core::kMostWarps* kWarp + kProducers, 1)
    multiply_staged(const __grid_constant__ Job job, int stages) {
  if constexpr (!Core::kCompiled) {
    __trap();
  } else {
    extern __shared__ __align__(128) std::byte shared[];
    using Feeder = Producer<F, kXTiles, Core::kBulk>;
    const int warp = warp_id();
    const Ring<F, kXTiles> ring{shared, static_cast<int>(blockDim.x - kProducers) / kWarp, stages};
    if (threadIdx.x < stages) {
      init_counting_barrier(ring.barriers().full + threadIdx.x, Feeder::kArrivals);
      init_counting_barrier(ring.barriers().empty + threadIdx.x, ring.warps);
      if (Core::kBulk) show_barriers_to_copies();
    }
    __syncthreads();
    await_previous_kernel();
    const Tasks<kXTiles> tasks(job, used_tiles(job), ring.warps);
    if (warp >= ring.warps) {
      Core::as_producer();
      Feeder(job, ring).run(tasks);
    } else {
      Core::as_multiplier();
      run_tasks<Core>(job, ring, tasks, warp);
    }
  }
}

template <class Core, class F, int kXTiles>
void launch_staged(const Job& job, Queue queue, Tiling tiling) {
  require_within(tiling.weight_rows, 1, Core::kMostWarps * tile::kRows, "weight_rows");
  require_multiple(tiling.weight_rows, kGroupWarps * tile::kRows, "weight_rows");
  require(tiling.x_tiles == kXTiles && (kXTiles == 1 || job.groups.rows == nullptr), "x_tiles",
          "does not suit this kernel");
  const int warps = tiling.weight_rows / tile::kRows;
  const int stage_bytes = Stage<F>::bytes(kXTiles, warps);
  const int multiprocessors = current_multiprocessors();
  const int tasks = Tasks<kXTiles>(job, job.tiles, warps).count();

  // Two small blocks share an SM, if both are needed and each still has two stages.
  constexpr int kReservedBytes = 1024;  // for each block
  const int room = current_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  const auto stages_of = [&](int blocks) {
    return (room / blocks - kReservedBytes - fixed_bytes(warps)) / stage_bytes;
  };
  const bool has_registers = 2 * (warps + kGroupWarps) <= Core::kMostWarps + kGroupWarps;
  const int sharing = has_registers && tasks > multiprocessors && stages_of(2) >= 2 ? 2 : 1;
  const int stages = std::min({stages_of(sharing), tiling.most_stages, kMostStages});
  require(stages >= 2, "weight_rows", "leave no room for two stages");
  launch(multiply_staged<Core, F, kXTiles>,
         {dim3(std::min(tasks, sharing * multiprocessors)), warps * kWarp + kProducers,
          fixed_bytes(warps) + stages * stage_bytes},
         queue, job, stages);
}

}  // namespace abba::cuda::staged
