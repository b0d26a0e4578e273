#pragma once

// Q4_0: an fp16 scale d, then 32 nibbles q. Weight j is (q[j] - 8) * d.

#include "kernels/formats/affine4.hpp"
#include "kernels/formats/packed.hpp"

namespace abba {

template <>
struct Format<Encoding::q4_0> : PackedBlocks<Encoding::q4_0, 32, 18, 4> {
  static constexpr char kName[] = "q4_0";
  static constexpr int kGgufType = 2;
  static constexpr int kZeroCode = 8;
  static constexpr float kDeviation = 4.64F;
  using Tile = tile::Affine;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return nibble_bit(2, j); }
};

#ifdef ABBA_CUDA_KERNELS

template <>
struct cuda::TileProduct<Encoding::q4_0> : NibbleProduct<Format<Encoding::q4_0>> {
  __device__ static void add_scaled(float2& pair, float upper, float lower, float /*x_sum*/,
                                    Scales scales, int group) {
    pair.x = fmaf(upper, scales.upper(group) * (1 / kCodeUnit), pair.x);
    pair.y = fmaf(lower, scales.lower(group) * (1 / kCodeUnit), pair.y);
  }
};

#endif

}  // namespace abba
