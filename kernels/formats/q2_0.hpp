#pragma once

// Q2_0: the block of PQ2_0 with 64 weights, in 18 bytes.

#include "kernels/formats/packed.hpp"
#include "kernels/formats/pq2_0.hpp"

namespace abba {

template <>
struct Format<Encoding::q2_0> : PackedBlocks<Encoding::q2_0, 64, 18, 2> {
  static constexpr char kName[] = "q2_0";
  static constexpr int kGgufType = 42;
  static constexpr int kZeroCode = 1;
  static constexpr bool kSubnormalCodes = true;
  using Wide = Format<Encoding::pq2_0>;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return Wide::code_bit(j); }
  ABBA_PORTABLE static uint64_t codes(const Matrix& matrix, int64_t block, int j) {
    return spread_fields<2>(word_at<uint16_t>(block_at(matrix, block) + code_bit(j) / 8));
  }

  ABBA_PORTABLE static uint16_t seeded_codes(uint64_t bits) { return Wide::seeded_codes(bits); }
  static constexpr float kDeviation = Wide::kDeviation;

  struct Tile : tile::Shape<kTernaryWeights, 2, 2> {
    ABBA_PORTABLE static constexpr int code_bit(int lower, int col) {
      return tile::Ternary::code_bit(lower, col);
    }
  };
};

#ifdef ABBA_CUDA_KERNELS

template <>
struct cuda::TileProduct<Encoding::q2_0> : TernaryProduct<Format<Encoding::q2_0>> {
  __device__ static Fragment fragment(const Codes& codes, int step) {
    return fields_from(codes[step / 2] >> step % 2 * 4, 0);
  }
};

#endif

}  // namespace abba
