#pragma once

// How the tensor cores multiply tiles of any format. A chunk is 8 blocks along k, and every kernel
// that reads tiles has one sum order: each group's product, scaled; the groups of a pair of blocks
// in order; a chunk's pairs in order; then the chunks in order.

#include "kernels/gemv/block_sums.cuh"

namespace abba::cuda {

// `Tile`, here and in the kernels, is an encoding's TileProduct.

inline constexpr int kChunk = kMmaColumns;

template <class Tile>
inline constexpr int kChunkBytes = kChunk* Tile::kBytes;

template <class Tile>
ABBA_PORTABLE int chunk_count(const Gemv& gemv) {
  return ceil_div(gemv.weights.cols, kChunk * Tile::kWeights);
}

template <class Tile>
ABBA_PORTABLE int64_t tile_row_bytes(const Gemv& gemv) {
  return int64_t{gemv.weights.cols / Tile::kWeights} * Tile::kBytes;
}

// A chunk of which `count` blocks exist. The others have scale 0, and meet an x of zeros; in shared
// memory, where a whole chunk always has room, their codes are whatever lies there.
template <class Tile, bool kShared>
struct Chunk {
  const std::byte* first;
  int count;

  __device__ typename Tile::Codes codes(int block) const {
    return Tile::template codes_of<kShared>(first, kShared ? block : min(block, count - 1));
  }
  // Those of the even `block` and the next.
  __device__ void scales(typename Tile::Scales (&pair)[2], int block) const {
    Tile::scales_of(pair, first, block, count);
  }
};

// An mma's sums for each group of a block.
template <class Tile>
struct GroupSums {
  Sums of[Tile::kGroups];
};

// Each column's sums of x, in `upper`; zeros if the format has no use for them.
template <class Tile>
__device__ GroupSums<Tile> sums_of_x(const typename Tile::X& x) {
  const uint2 ones = {kOnes<Tile::kType>, kOnes<Tile::kType>};
  GroupSums<Tile> sums;
#pragma unroll
  for (int i = 0; i < Tile::kXLoads && Tile::kNeedsXSums; ++i) {
    Sums& group = sums.of[i * Tile::kGroups / Tile::kXLoads];
    mma<Tile::kType>(group, ones, ones, first_half(x[i]));
    mma<Tile::kType>(group, ones, ones, second_half(x[i]));
  }
  return sums;
}

// Adds a block's product to `pairs`, which has this lane's two columns. `x` has been arranged.
template <class Tile>
__device__ void add_block(float2 (&pairs)[2], const typename Tile::Codes& codes,
                          const typename Tile::Scales& scales, const typename Tile::X& x,
                          const GroupSums<Tile>& x_sums) {
#pragma unroll
  for (int group = 0; group < Tile::kGroups; ++group) {
    const Sums sums = Tile::code_sums(codes, x, group);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      Tile::add_scaled(pairs[i], sums.upper[i], sums.lower[i], x_sums.of[group].upper[i], scales,
                       group);
    }
  }
}

// This lane's part of a block of a row of x, or zeros past the last block.
template <class Tile, int kLoads>
__device__ void load_x_block(uint4 (&x)[kLoads], const Gemv& gemv, int row, int block) {
  const auto* at = static_cast<const uint4*>(
      offset(row_of(gemv.x, row), block * Tile::kWeights + lane_id() % 4 * kOctet).data);
  const bool present = block < gemv.weights.cols / Tile::kWeights;
  if (rows_are_aligned(gemv.x)) {
#pragma unroll
    for (int j = 0; j < kLoads; ++j) x[j] = present ? at[4 * j] : uint4{};
  } else {
#pragma unroll
    for (int j = 0; j < kLoads; ++j) x[j] = load_narrow(at + 4 * j, present ? kOctet : 0);
  }
}

// With one row of x the mma's columns are a chunk's blocks. A lane supplies x of block lane / 4,
// and receives the sums of this block and the next.
__device__ inline int lane_block() { return lane_id() % 4 * 2; }

// The sums of code * x of this lane's two blocks. `codes(block)` gives this lane's codes.
template <class Tile, class Codes>
__device__ GroupSums<Tile> code_sums_of_one_row(const Codes& codes,
                                                const typename Tile::X& octets) {
  typename Tile::X x;
#pragma unroll
  for (int i = 0; i < Tile::kXLoads; ++i) x[i] = octets[i];
  Tile::arrange(x);
  GroupSums<Tile> kept;
#pragma unroll
  for (int block = 0; block < kChunk; ++block) {
    const typename Tile::Codes mine = codes(block);
#pragma unroll
    for (int group = 0; group < Tile::kGroups; ++group) {
      const Sums sums = Tile::code_sums(mine, x, group);
      if (block < 2 || block / 2 * 2 == lane_block()) {
        kept.of[group].upper[block % 2] = sums.upper[block % 2];
        kept.of[group].lower[block % 2] = sums.lower[block % 2];
      }
    }
  }
  return kept;
}

// Scales them, and writes the chunk's 16 sums. Four lanes hold a row's four pairs: the even ones
// add up the upper row's in order, and the odd ones the lower row's.
template <class Tile>
__device__ void store_chunk_of_one_row(const GroupSums<Tile>& sums,
                                       const typename Tile::Scales (&scales)[2],
                                       const GroupSums<Tile>& x_sums, float* out) {
  float2 pair = {};
#pragma unroll
  for (int i = 0; i < 2; ++i) {
#pragma unroll
    for (int group = 0; group < Tile::kGroups; ++group) {
      Tile::add_scaled(pair, sums.of[group].upper[i], sums.of[group].lower[i],
                       x_sums.of[group].upper[i], scales[i], group);
    }
  }
  const bool odd = lane_id() % 2 == 1;
  const float neighbours = __shfl_xor_sync(kAllLanes, odd ? pair.x : pair.y, 1);
  const float first = odd ? neighbours : pair.x;
  const float second = odd ? pair.y : neighbours;
  const float first_two = __shfl_xor_sync(kAllLanes, 0.0F + first + second, 2);
  if (lane_id() % 4 >= 2) out[lane_id() / 4 + (odd ? 8 : 0)] = first_two + first + second;
}

// `codes(block)` gives this lane's codes of `chunk`, which the caller may have loaded early.
template <class Tile, bool kShared, class Codes>
__device__ void multiply_one_row(const Chunk<Tile, kShared>& chunk, const Codes& codes,
                                 const typename Tile::X& x, const GroupSums<Tile>& x_sums,
                                 float* out) {
  typename Tile::Scales scales[2];
  chunk.scales(scales, lane_block());
  store_chunk_of_one_row<Tile>(code_sums_of_one_row<Tile>(codes, x), scales, x_sums, out);
}

}  // namespace abba::cuda
