#pragma once

// Q5_1: fp16 d and m, the fifth bits of 32 codes q, then their nibbles. Weight j is q[j] * d + m.

#include "kernels/formats/packed.hpp"

namespace abba {

template <>
struct Format<Encoding::q5_1> : PackedBlocks<Encoding::q5_1, 32, 24, 4, 1> {
  static constexpr char kName[] = "q5_1";
  static constexpr int kGgufType = 7;
  static constexpr bool kHasBias = true;
  static constexpr float kDeviation = 9.23F;
  static constexpr float kSeededBias = -15.5F;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return nibble_bit(8, j); }
  ABBA_PORTABLE static constexpr int high_bit(int j) { return 32 + j; }
  ABBA_PORTABLE static uint64_t high_bits(const std::byte* bytes, int j) {
    return spread_fields<1>(bits_at(bytes, high_bit(j), 8));
  }
};

}  // namespace abba
