#pragma once

// Tiles of codes that are a nibble and one or two more bits, in blocks of 32 columns. A lane has a
// word of nibbles for each of its rows, and a word of high bits for both. The four codes that it
// gives to one mma are at one place in each byte of those words, so masks join them.

#include "kernels/formats/tile_operands.hpp"

namespace abba {

namespace tile {

// With groups of 16, each mma takes one group. Otherwise it takes half of each lane's octet.
template <int kHigh, int kGroup, int kScalePlanes>
struct Split : Layout<256, 32, 4, kHigh, kScalePlanes> {
  ABBA_PORTABLE static constexpr int step_of(int col) { return col / (kGroup == 16 ? 16 : 4) % 2; }
  ABBA_PORTABLE static constexpr int lane_of(int col) {
    return kGroup == 16 ? col / 8 % 2 + col / 4 % 2 * 2 : col / 8 % 4;
  }
  ABBA_PORTABLE static constexpr int code_bit(int lower, int col) {
    return ((col / 32 * 4 + lane_of(col)) * 2 + lower) * 32 + col % 4 * 8 + step_of(col) * 4;
  }
  ABBA_PORTABLE static constexpr int high_bit(int lower, int col) {
    constexpr int kSharing = 2 / kHigh;  // blocks in a word
    const int word = Split::kHighAt / 4 + col / 32 / kSharing * 4 + lane_of(col);
    return word * 32 + col % 4 * 8 + col / 32 % kSharing * 4 + (2 * lower + step_of(col)) * kHigh;
  }
};

}  // namespace tile

#ifdef ABBA_CUDA_KERNELS

namespace cuda {

template <class F>
struct SplitProduct : TileOperands<F> {
  static constexpr float kCodeUnit = 1;

  __device__ static Fragment fragment(const typename TileOperands<F>::Codes& codes, int step) {
    constexpr uint32_t kHighMask = ((1U << F::kHighBits) - 1) * 0x10101010;
    const auto row = [&](int lower) {
      const int bit = (2 * lower + step) * F::kHighBits;
      const uint32_t high = bit < 4 ? codes.high << (4 - bit) : codes.high >> (bit - 4);
      return bytes_as_halves<F::kZeroCode>((codes[lower] >> 4 * step & 0x0F0F0F0F) |
                                           (high & kHighMask));
    };
    return {row(0), row(1)};
  }
};

}  // namespace cuda

#endif

}  // namespace abba
