#pragma once

// Q2_K: a byte for each 16 weights, with a scale s in its low nibble and a minimum m in its high
// one; 256 codes q of 2 bits; then fp16 d and e. Weight j is q[j] * s * d - m * e.

#include "kernels/formats/packed.hpp"

namespace abba {

template <>
struct Format<Encoding::q2_k> : PackedBlocks<Encoding::q2_k, 256, 84, 2> {
  static constexpr char kName[] = "q2_k";
  static constexpr int kGgufType = 10;
  static constexpr int kGroup = 16;
  static constexpr bool kHasBias = true;
  static constexpr int kScalesAt = 80;
  static constexpr float kDeviation = 13.9F;
  static constexpr float kSeededBias = 1.5F;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return run_bit(16, 2, j); }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int j) {
    const int both = bits_at(block_at(matrix, block), j / kGroup * 8, 8);
    return {scale(matrix, block, 0) * static_cast<float>(both & 15),
            -scale(matrix, block, 1) * static_cast<float>(both >> 4)};
  }
};

}  // namespace abba
