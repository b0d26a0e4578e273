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

__device__ inline float4 as_vector(const Sums& sums) {
  return {sums.upper[0], sums.upper[1], sums.lower[0], sums.lower[1]};
}

// Every `kStride`th step of a group, from `first` on.
template <class Core, class S, int kStride, class Tile = typename S::Tile>
__device__ void multiply_steps(Sums (&sums)[S::kFragments], const typename Tile::Codes& codes,
                               int first, const std::byte* block) {
  Fragment fragments[Tile::kGroupSteps / kStride];
#pragma unroll
  for (int i = 0; i < Tile::kGroupSteps / kStride; ++i)
    fragments[i] = Tile::fragment(codes, first + i * kStride);
  Core::template start<Tile::kType, true>(sums, fragments, block + first * S::kStepBytes,
                                          kStride * S::kStepBytes);
  Core::finish(sums);
}

// As add_block(), for a tile of x.
template <class Core, class S, class Tile = typename S::Tile>
__device__ void add_block_of_tile(float2 (&pairs)[S::kFragments][2],
                                  const typename Tile::Codes& codes,
                                  const typename Tile::Scales& scales, const std::byte* image,
                                  int block) {
  constexpr bool kApart = Tile::kOddStepUnit != 0;
  const std::byte* steps = image + block * (Tile::kWeights / 16) * S::kStepBytes;
#pragma unroll
  for (int group = 0; group < Tile::kGroups; ++group) {
    Sums sums[S::kFragments];
    multiply_steps<Core, S, kApart ? 2 : 1>(sums, codes, group * Tile::kGroupSteps, steps);
    if constexpr (kApart) {
      Sums odd[S::kFragments];
      multiply_steps<Core, S, 2>(odd, codes, group * Tile::kGroupSteps + 1, steps);
#pragma unroll
      for (int j = 0; j < S::kFragments; ++j) Tile::add_odd_steps(sums[j], odd[j]);
    }
#pragma unroll
    for (int j = 0; j < S::kFragments; j += 2) {
      float4 x = {};
      if (Tile::kNeedsXSums)
        x = *reinterpret_cast<const float4*>(image + S::sums_at(block, group, j));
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
template <class Core, class S>
__device__ void multiply_tiles(const Job& job, Ring<S, 1>& ring, int warp) {
  using Tile = typename S::Tile;
  constexpr int kChunkStages = kChunk / S::kBlocks;
  const int blocks = job.gemv.weights.cols / Tile::kWeights;
#pragma unroll 1
  for (int chunk = 0; chunk * kChunk < blocks; ++chunk) {
    Sums sums[S::kFragments];
    const int end = min((chunk + 1) * kChunkStages, S::count(job));
#pragma unroll 1
    for (int stage = chunk * kChunkStages; stage < end; ++stage) {
      await_phase(ring.full(), ring.phase);
      const Chunk<Tile, true> tiles{ring.weights(warp), blocks - stage * S::kBlocks};
#pragma unroll 1
      for (int first = 0; first < S::kBlocks; first += 2) {
        typename Tile::Scales scales[2];
        tiles.scales(scales, first);
        float2 pairs[S::kFragments][2] = {};
#pragma unroll
        for (int b = 0; b < 2; ++b) {
          add_block_of_tile<Core, S>(pairs, tiles.codes(first + b), scales[b], ring.image(0),
                                     first + b);
        }
#pragma unroll
        for (int i = 0; i < 2 * S::kFragments; ++i) {
          sums[i / 2].upper[i % 2] += pairs[i / 2][i % 2].x;
          sums[i / 2].lower[i % 2] += pairs[i / 2][i % 2].y;
        }
      }
      ring.release();
    }
#pragma unroll
    for (int j = 0; j < S::kFragments; ++j) {
      float4& total = ring.totals(warp).of[j][lane_id()];
      const float4 before = chunk > 0 ? total : float4{};
      const float4 more = as_vector(sums[j]);
      total = {before.x + more.x, before.y + more.y, before.z + more.z, before.w + more.w};
    }
  }
}

// k is cut into the parts of gemv/dense_tensor.cu, each of which is one run of the tensor cores.
template <class Core, class S, int kXTiles>
__device__ void multiply_dense(const Job& job, Ring<S, kXTiles>& ring, int warp,
                               Sums (&totals)[kXTiles][S::kFragments]) {
  const int stages = S::count(job);
  const int part_stages = ceil_div(stages, kDenseParts);
#pragma unroll 1
  for (int first = 0; first < stages; first += part_stages) {
    Sums sums[kXTiles][S::kFragments] = {};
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
        Core::template start<S::Format::kType, false>(sums[i], fragments, ring.image(i),
                                                      S::kStepBytes);
#pragma unroll
      for (auto& of_tile : sums) Core::finish(of_tile);
      ring.release();
    }
#pragma unroll
    for (int i = 0; i < 2 * kXTiles * S::kFragments; ++i) {
      const int tile = i / 2 / S::kFragments;
      const int j = i / 2 % S::kFragments;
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
template <class S>
__device__ void store_tile(const Job& job, const typename S::Totals* totals, int warp, int slot,
                           int tile) {
  const Gemv& gemv = job.gemv;
  const int step = slots_per_output(gemv);
  const int col = slot_index(gemv, slot) * tile::kRows + lane_id() % 2 * kOctet;
  sync_factors(gemv, warp);
#pragma unroll 1
  for (int within = warp % step * 16 + lane_id() / 2; within < S::kTileRows; within += 16 * step) {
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

template <class Core, class S, int kXTiles>
__device__ void run_tasks(const Job& job, Ring<S, kXTiles> ring, const Tasks<kXTiles>& tasks,
                          int warp) {
#pragma unroll 1
  for (int number = blockIdx.x; number < tasks.count(); number += gridDim.x) {
    Sums totals[kXTiles][S::kFragments] = {};
    if constexpr (S::kIsDense) {
      multiply_dense<Core>(job, ring, warp, totals);
    } else {
      multiply_tiles<Core>(job, ring, warp);
    }
    const Task task = tasks[number];
#pragma unroll 1
    for (int tile = 0; tile < kXTiles; ++tile) {
#pragma unroll
      for (int i = 0; i < kXTiles * S::kFragments && S::kIsDense; ++i) {
        if (i / S::kFragments != tile) continue;
        ring.totals(warp).of[i % S::kFragments][lane_id()] =
            as_vector(totals[i / S::kFragments][i % S::kFragments]);
      }
      store_tile<S>(job, &ring.totals(0), warp, task.first_slot + warp, task.first_tile + tile);
    }
  }
}

// Of the largest blocks, on an SM. Short tiles need half the registers.
template <class S>
inline constexpr int kMostBlocks = S::kTileRows == gemm::kShortTileRows ? 2 : 1;

// The last four warps are the producers.
template <class Core, class S, int kXTiles>
__global__ void __launch_bounds__(Core::kMostWarps* kWarp + kProducers, kMostBlocks<S>)
    multiply_staged(const __grid_constant__ Job job, int stages) {
  if constexpr (!Core::kCompiled) {
    __trap();
  } else {
    extern __shared__ __align__(128) std::byte shared[];
    using Feeder = Producer<S, kXTiles, Core::kBulk>;
    const int warp = warp_id();
    const Ring<S, kXTiles> ring{shared, static_cast<int>(blockDim.x - kProducers) / kWarp, stages};
    if (threadIdx.x < stages) {
      init_counting_barrier(ring.barriers().full + threadIdx.x, Feeder::kArrivals);
      init_counting_barrier(ring.barriers().empty + threadIdx.x, ring.warps * kWarp);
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

template <class Core, class S, int kXTiles>
void launch_staged(const Job& job, Queue queue, Tiling tiling) {
  require_within(tiling.weight_rows, 1, Core::kMostWarps * tile::kRows, "weight_rows");
  require_multiple(tiling.weight_rows, kGroupWarps * tile::kRows, "weight_rows");
  require(tiling.x_tiles == kXTiles && (kXTiles == 1 || job.groups.rows == nullptr), "x_tiles",
          "does not suit this kernel");
  require(job.tile_rows == S::kTileRows, "tile_rows", "does not suit this kernel");
  const int warps = tiling.weight_rows / tile::kRows;
  const int stage_bytes = S::bytes(kXTiles, warps);
  const int multiprocessors = current_multiprocessors();
  const int tasks = Tasks<kXTiles>(job, job.tiles, warps).count();

  // Two small blocks share an SM, if both are needed and each still has two stages.
  constexpr int kReservedBytes = 1024;  // for each block
  const int room = current_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  const auto stages_of = [&](int blocks) {
    return (room / blocks - kReservedBytes - S::fixed_bytes(warps)) / stage_bytes;
  };
  const bool has_registers =
      2 * (warps + kGroupWarps) <= kMostBlocks<S> * (Core::kMostWarps + kGroupWarps);
  const int sharing = has_registers && tasks > multiprocessors && stages_of(2) >= 2 ? 2 : 1;
  const int stages = std::min({stages_of(sharing), tiling.most_stages, kMostStages});
  require(stages >= 2, "weight_rows", "leave no room for two stages");
  launch(multiply_staged<Core, S, kXTiles>,
         {dim3(std::min(tasks, sharing * multiprocessors)), warps * kWarp + kProducers,
          S::fixed_bytes(warps) + stages * stage_bytes},
         queue, job, stages);
}

}  // namespace abba::cuda::staged
