#pragma once

// What a GEMM keeps in shared memory. A stage is some columns of k: an image of each tile of x, and
// each multiplying warp's 16 rows of weights.
//
// An image is [step][half][row][8 values], where a step is the 16 terms of one mma, in its order.
// That is wgmma's layout without a swizzle, and ldmatrix reads it too. If the format needs the sums
// of x they follow, so that a lane finds those of four of its rows in one load.

#include "kernels/gemm/gemm.hpp"
#include "kernels/gemv/tile_product.cuh"

namespace abba::cuda::staged {

using gemm::Job;
using gemm::Tiling;

inline constexpr int kMostStages = 8;

// The start of shared memory. Each warp's totals follow, and then the stages.
struct alignas(128) Barriers {
  uint64_t full[kMostStages];
  uint64_t empty[kMostStages];
};

template <class F>
concept Multiplied = Tiled<F> || SixteenBit<F>;

// For 16-bit weights, what packing x asks of a TileProduct.
template <class F>
struct DenseBlock {
  static constexpr Scalar kType = F::kType;
  static constexpr int kWeights = 64;
  static constexpr int kGroups = 1;
  static constexpr int kXLoads = 2;
  static constexpr bool kNeedsXSums = false;
  static constexpr bool kTakesGroupSums = false;
  using X = uint4[kXLoads];
  __device__ static void arrange(X& /*x*/) {}
};

template <class F>
struct Columns {
  using Tile = DenseBlock<F>;
  static constexpr int kCols = Tile::kWeights;
  static constexpr int kWarpBytes = tile::kRows * kCols * 2;
};

// Whole tiles, and whole pairs of blocks.
template <Tiled F>
struct Columns<F> {
  using Tile = TileProduct<F::kEncoding>;
  static constexpr int kCols = std::max({128, 2 * Tile::kWeights, F::Tile::kWeights});
  static constexpr int kWarpBytes = kCols / Tile::kWeights * Tile::kBytes;
};

template <class F, int kRowsOfATile>
struct Stage : Columns<F> {
  using Format = F;
  using Tile = typename Columns<F>::Tile;
  static constexpr bool kIsDense = Dense<F>;
  static constexpr int kTileRows = kRowsOfATile;
  static constexpr int kFragments = kTileRows / kMmaColumns;
  static constexpr int kHalfStepBytes = kTileRows * sizeof(uint4);
  static constexpr int kStepBytes = 2 * kHalfStepBytes;
  static constexpr int kBlocks = Stage::kCols / Tile::kWeights;
  static constexpr int kSumsAt = Stage::kCols / 16 * kStepBytes;
  static constexpr int kGroupSumBytes = kTileRows * sizeof(float);
  static constexpr int kImageBytes =
      kSumsAt + (Tile::kNeedsXSums ? kBlocks * Tile::kGroups * kGroupSumBytes : 0);
  static_assert(gemm::kPackedCols % Stage::kCols == 0);

  ABBA_PORTABLE static int count(const Job& job) {
    return ceil_div(job.gemv.weights.cols, Stage::kCols);
  }
  ABBA_PORTABLE static int bytes(int x_tiles, int warps) {
    return x_tiles * kImageBytes + warps * Stage::kWarpBytes;
  }

  // A warp's results for a tile of x, as its lanes hold them.
  struct Totals {
    float4 of[kFragments][kWarp];
  };
  ABBA_PORTABLE static int fixed_bytes(int warps) {
    return sizeof(Barriers) + warps * sizeof(Totals);
  }

  // In global memory, where they lie [tile][stage].
  __device__ static std::byte* image(const Job& job, int tile, int stage) {
    const auto first =
        round_up<uintptr_t>(reinterpret_cast<uintptr_t>(job.gemv.scratch.data()), 16);
    return reinterpret_cast<std::byte*>(first) + (int64_t{tile} * count(job) + stage) * kImageBytes;
  }

  // The sums of this lane's two rows of a fragment.
  __device__ static int sums_at(int block, int group, int fragment) {
    return kSumsAt + (block * Tile::kGroups + group) * kGroupSumBytes +
           ((fragment / 2 * 4 + lane_id() % 4) * 2 + fragment % 2) * sizeof(float2);
  }
};

// Visits the Stage of a format for so many rows a tile.
template <class F, class Visit>
auto with_stage(int tile_rows, const Visit& visit) {
  if constexpr (Tiled<F>) {
    if (tile_rows == gemm::kShortTileRows) return visit(Stage<F, gemm::kShortTileRows>{});
  }
  require(tile_rows == gemm::kTileRows, "tile_rows", "does not suit these weights");
  return visit(Stage<F, gemm::kTileRows>{});
}

__device__ inline int used_tiles(const Job& job) {
  return job.groups.used_tiles != nullptr ? *job.groups.used_tiles : job.tiles;
}

// The row of y for a row of a tile.
__device__ inline int row_in(const Job& job, int tile, int within) {
  const int row = tile * job.tile_rows + within;
  if (job.groups.rows != nullptr) return job.groups.rows[row];
  return row < job.gemv.rows ? row : gemm::kNoRow;
}

void pack_x(const Job& job, Queue queue);

}  // namespace abba::cuda::staged
