#pragma once

// IQ4_NL: an fp16 scale d, then 32 nibbles that each pick one of 16 levels. A weight is level * d.

#include "kernels/formats/packed.hpp"

namespace abba {

template <>
struct Format<Encoding::iq4_nl> : PackedBlocks<Encoding::iq4_nl, 32, 18, 4> {
  static constexpr char kName[] = "iq4_nl";
  static constexpr int kGgufType = 20;
  static constexpr float kDeviation = 67.4F;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return nibble_bit(2, j); }
  ABBA_PORTABLE static uint64_t levels(uint64_t codes) {
    return look_up_bytes(codes, table_of(-127, -104, -83, -65, -49, -35, -22, -10),
                         table_of(1, 13, 25, 38, 53, 69, 89, 113));
  }
};

}  // namespace abba
