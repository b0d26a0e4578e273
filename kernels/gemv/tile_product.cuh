#pragma once

// How the tensor cores multiply tiles of any format. A chunk is 8 tiles along k, and every kernel
// that reads tiles has one sum order: each block's product, scaled; blocks in pairs; a chunk's
// pairs in order; then the chunks in order.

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

// A chunk of which `count` tiles exist. The others have scale 0, and meet an x of zeros; in shared
// memory, where a whole chunk always has room, their codes are whatever lies there.
template <class Tile, bool kShared>
struct Chunk {
  using Scales = typename Tile::Scales;
  const std::byte* first;
  int count;

  __device__ typename Tile::Codes codes(int block) const {
    const int index = kShared ? block : min(block, count - 1);
    const uint4* mine = reinterpret_cast<const uint4*>(first + index * Tile::kBytes) + lane_id();
    typename Tile::Codes codes;
#pragma unroll
    for (int i = 0; i < Tile::kLoads; ++i) {
      codes.loads[i] = kShared ? mine[i * kWarp] : stream_16_bytes(mine + i * kWarp);
    }
    return codes;
  }
  __device__ Scales scales(int block) const {
    const std::byte* at = first + block * Tile::kBytes + Tile::kCodeBytes;
    return block < count ? reinterpret_cast<const Scales*>(at)[lane_id() / 4] : Scales{};
  }
};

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
__device__ Sums code_sums_of_one_row(const Codes& codes, const typename Tile::X& x) {
  Sums kept;
#pragma unroll
  for (int block = 0; block < kChunk; ++block) {
    const Sums sums = Tile::code_sums(codes(block), x);
    if (block < 2 || block / 2 * 2 == lane_block()) {
      kept.upper[block % 2] = sums.upper[block % 2];
      kept.lower[block % 2] = sums.lower[block % 2];
    }
  }
  return kept;
}

// Scales them, and writes the chunk's 16 sums. Four lanes hold a row's four pairs: the even ones
// add up the upper row's in order, and the odd ones the lower row's.
template <class Tile>
__device__ void store_chunk_of_one_row(const Sums& sums, const typename Tile::Scales (&scales)[2],
                                       const Sums& x_sums, float* out) {
  float2 pair = {};
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    Tile::add_scaled(pair, sums.upper[i], sums.lower[i], x_sums.upper[i], scales[i]);
  }
  const bool odd = lane_id() % 2 == 1;
  const float neighbours = __shfl_xor_sync(kAllLanes, odd ? pair.x : pair.y, 1);
  const float first = odd ? neighbours : pair.x;
  const float second = odd ? pair.y : neighbours;
  const float first_two = __shfl_xor_sync(kAllLanes, 0.0F + first + second, 2);
  if (lane_id() % 4 >= 2) out[lane_id() / 4 + (odd ? 8 : 0)] = first_two + first + second;
}

template <class Tile, class Codes>
__device__ void multiply_one_row(const Codes& codes, const typename Tile::Scales (&scales)[2],
                                 const typename Tile::X& x, const Sums& x_sums, float* out) {
  store_chunk_of_one_row<Tile>(code_sums_of_one_row<Tile>(codes, x), scales, x_sums, out);
}

}  // namespace abba::cuda
