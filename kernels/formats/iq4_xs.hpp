#pragma once

// IQ4_XS: an fp16 d; a 6-bit scale s for each 32 weights, as 8 pairs of high bits and 8 nibbles;
// then 256 of IQ4_NL's nibbles. A weight is level * (s - 32) * d.

#include "kernels/formats/iq4_nl.hpp"

namespace abba {

template <>
struct Format<Encoding::iq4_xs> : PackedBlocks<Encoding::iq4_xs, 256, 136, 4> {
  static constexpr char kName[] = "iq4_xs";
  static constexpr int kGgufType = 23;
  static constexpr int kGroup = 32;
  static constexpr float kDeviation = 1245;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return nibble_bit(8 + j / 32 * 16, j % 32); }
  ABBA_PORTABLE static uint64_t levels(uint64_t codes) {
    return Format<Encoding::iq4_nl>::levels(codes);
  }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int j) {
    const std::byte* bytes = block_at(matrix, block);
    const int small = bits_at(bytes + 4, j / kGroup * 4, 4) | bits_at(bytes + 2, j / kGroup * 2, 2)
                                                                  << 4;
    return {scale(matrix, block, 0) * static_cast<float>(small - 32)};
  }
};

}  // namespace abba
