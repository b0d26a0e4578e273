#pragma once

// MXFP4: a byte e, then 32 nibbles of E2M1. A weight is its nibble's value * 2^(e - 127). The
// levels here are twice those values, which makes them whole.

#include "kernels/formats/packed.hpp"

namespace abba {

template <>
struct Format<Encoding::mxfp4> : PackedBlocks<Encoding::mxfp4, 32, 17, 4> {
  static constexpr char kName[] = "mxfp4";
  static constexpr int kGgufType = 39;
  ABBA_PORTABLE static constexpr int code_bit(int j) { return nibble_bit(1, j); }
  ABBA_PORTABLE static uint64_t levels(uint64_t codes) {
    return look_up_bytes(codes, table_of(0, 1, 2, 3, 4, 6, 8, 12),
                         table_of(0, -1, -2, -3, -4, -6, -8, -12));
  }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int /*j*/) {
    const auto e = static_cast<uint32_t>(*block_at(matrix, block));
    return {float_of_bits(e < 2 ? 0x200000U << e : (e - 1) << 23)};  // the first two are subnormal
  }

  // Blocks take the power of two below or the one above, so that the mean square is right.
  ABBA_PORTABLE static void seed_scales(const Matrix& matrix, int64_t block, float deviation) {
    constexpr float kDeviation = 5.85F;
    const float wanted = fabsf(deviation) / kDeviation;
    uint32_t bits = 0;
    memcpy(&bits, &wanted, sizeof bits);
    const float ratio = float_of_bits((bits & 0x7FFFFF) | 0x3F800000);
    const bool above = 1 + 3 * (static_cast<float>(block * 37 % 64) + 0.5F) / 64 < ratio * ratio;
    *const_cast<std::byte*>(block_at(matrix, block)) =
        static_cast<std::byte>((bits >> 23) + (above ? 2 : 1));
  }
};

}  // namespace abba
