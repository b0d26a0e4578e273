#pragma once

// Q4_1: fp16 d and m, then 32 nibbles q. Weight j is q[j] * d + m.

#include "kernels/formats/packed.hpp"

namespace abba {

template <>
struct Format<Encoding::q4_1> : PackedBlocks<Encoding::q4_1, 32, 20, 4> {
  static constexpr char kName[] = "q4_1";
  static constexpr int kGgufType = 3;
  static constexpr bool kHasBias = true;
  static constexpr float kDeviation = 4.61F;
  static constexpr float kSeededBias = -7.5F;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return nibble_bit(4, j); }
};

}  // namespace abba
