#pragma once

// Q3_K: the third bits of 256 codes q, then their low two; a 6-bit scale s for each 16 weights, as
// 16 nibbles and 16 pairs of bits; then an fp16 d. Weight j is (q[j] - 4) * (s - 32) * d.

#include "kernels/formats/packed.hpp"

namespace abba {

template <>
struct Format<Encoding::q3_k> : PackedBlocks<Encoding::q3_k, 256, 110, 2, 1> {
  static constexpr char kName[] = "q3_k";
  static constexpr int kGgufType = 11;
  static constexpr int kGroup = 16;
  static constexpr int kZeroCode = 4;
  static constexpr int kScalesAt = 108;
  static constexpr float kDeviation = 43.3F;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return run_bit(32, 2, j); }
  ABBA_PORTABLE static constexpr int high_bit(int j) { return run_bit(0, 1, j); }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int j) {
    const std::byte* bytes = block_at(matrix, block);
    const int group = j / kGroup;
    const int low = bits_at(bytes + 96 + group % 8, group / 8 * 4, 4);
    const int high = bits_at(bytes + 104 + group % 4, group / 4 * 2, 2);
    return {scale(matrix, block, 0) * static_cast<float>((low | high << 4) - 32)};
  }
};

}  // namespace abba
