#pragma once

// Q5_K: the block of Q4_K, with the fifth bits of its codes before their nibbles.

#include "kernels/formats/q4_k.hpp"
#include "kernels/formats/split_tile.hpp"

namespace abba {

template <>
struct Format<Encoding::q5_k> : BlocksWithMinima<Encoding::q5_k, 176, 1> {
  static constexpr char kName[] = "q5_k";
  static constexpr int kGgufType = 13;
  static constexpr float kDeviation = 527;
  static constexpr float kSeededBias = 15.5F;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return run_bit(48, 4, j); }
  ABBA_PORTABLE static constexpr int high_bit(int j) { return run_bit(16, 1, j); }

  struct Tile : tile::Split<1, kGroup, 8> {
    ABBA_PORTABLE static constexpr int scale_of(int row, int plane) {
      return tile::scale_by_rows<kPlanes>(row, plane);
    }
  };
};

#ifdef ABBA_CUDA_KERNELS

template <>
struct cuda::TileProduct<Encoding::q5_k> : ProductWithMinima<SplitProduct<Format<Encoding::q5_k>>> {
};

#endif

}  // namespace abba
