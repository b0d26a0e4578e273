#pragma once

// Q5_0: an fp16 scale d, the fifth bits of 32 codes q, then their nibbles. Weight j is
// (q[j] - 16) * d.

#include "kernels/formats/packed.hpp"

namespace abba {

template <>
struct Format<Encoding::q5_0> : PackedBlocks<Encoding::q5_0, 32, 22, 4, 1> {
  static constexpr char kName[] = "q5_0";
  static constexpr int kGgufType = 6;
  static constexpr int kZeroCode = 16;
  static constexpr float kDeviation = 9.25F;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return nibble_bit(6, j); }
  ABBA_PORTABLE static constexpr int high_bit(int j) { return 16 + j; }
  ABBA_PORTABLE static uint64_t high_bits(const std::byte* bytes, int j) {
    return spread_fields<1>(bits_at(bytes, high_bit(j), 8));
  }
};

}  // namespace abba
