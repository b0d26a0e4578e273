#pragma once

// Q4_K: fp16 d and e; 12 bytes with a 6-bit scale s and minimum m for each 32 weights; then 256
// nibbles q. Weight j is q[j] * s * d - m * e.

#include "kernels/formats/affine4.hpp"
#include "kernels/formats/packed.hpp"

namespace abba {

// The s or the m of four groups, a byte each. Those of the first four are the low bits of `first`.
// Those of the others are the low nibbles of `second`, under the top bits of `first`.
ABBA_PORTABLE uint32_t four_small_scales(uint32_t first, uint32_t second, bool others) {
  return others ? (second & 0x0F0F0F0F) | (first >> 2 & 0x30303030) : first & 0x3F3F3F3F;
}

// What Q5_K shares.
template <Encoding kEncoding, int kBlockBytes, int kHigh>
struct BlocksWithMinima : PackedBlocks<kEncoding, 256, kBlockBytes, 4, kHigh> {
  using F = Format<kEncoding>;
  static constexpr int kGroup = 32;
  static constexpr bool kHasBias = true;

  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int j) {
    const std::byte* bytes = F::block_at(matrix, block) + 4 + j / kGroup % 4;
    const auto small = [&](int first, int nibble) {
      const uint32_t value = four_small_scales(bits_at(bytes, 8 * first, 8),
                                               bits_at(bytes + 8, 4 * nibble, 4), j >= 4 * kGroup);
      return static_cast<float>(value);
    };
    return {F::scale(matrix, block, 0) * small(0, 0), -F::scale(matrix, block, 1) * small(4, 1)};
  }
};

template <>
struct Format<Encoding::q4_k> : BlocksWithMinima<Encoding::q4_k, 144, 0> {
  static constexpr char kName[] = "q4_k";
  static constexpr int kGgufType = 12;
  static constexpr float kDeviation = 258;
  static constexpr float kSeededBias = 7.5F;

  ABBA_PORTABLE static constexpr int code_bit(int j) { return run_bit(16, 4, j); }

  struct Tile : tile::Layout<256, kAffineWeights, 4, 0, 8> {
    ABBA_PORTABLE static constexpr int code_bit(int lower, int col) {
      return col / kBlock * 8 * kCodePiece + tile::Affine::code_bit(lower, col % kBlock);
    }
    ABBA_PORTABLE static constexpr int scale_of(int row, int plane) {
      return tile::scale_by_rows<kPlanes>(row, plane);
    }
  };
};

#ifdef ABBA_CUDA_KERNELS

namespace cuda {

// Adds the scales of such blocks to `Operands`, whose fragments are the codes times kCodeUnit.
template <class Operands>
struct ProductWithMinima : Operands {
  static constexpr int kGroups = Operands::kGroups;
  using Scales = FloatScales<2 * kGroups>;  // each group's scale, then its bias

  // Exactly: the byte is set into the mantissa of 2^23, which the addend takes away again.
  __device__ static float byte_times(uint32_t bytes, int index, float factor) {
    return fmaf(__uint_as_float(__byte_perm(bytes, 0x4B000000, 0x7440 + index)), factor,
                -0x1p23F * factor);
  }

  __device__ static void scales_of(Scales (&scales)[2], const std::byte* tiles, int first,
                                   int count) {
    const unsigned group = static_cast<unsigned>(first) % Operands::kSpan * kGroups;
    const unsigned shift = kGroups == 1 ? group % 4 * 8 : 0;
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      const uint4 row =
          first < count ? Operands::template scale_piece<uint4>(tiles, first)[lower] : uint4{};
      const float d = from_bits(row.x, Scalar::f16) * (1 / Operands::kCodeUnit);
      const float e = -from_bits(row.x >> 16, Scalar::f16);
      const uint32_t s = four_small_scales(row.y, row.w, group >= 4) >> shift;
      const uint32_t m = four_small_scales(row.z, row.w >> 4, group >= 4) >> shift;
#pragma unroll
      for (int i = 0; i < 2 * kGroups; ++i) {
        float2* values = scales[i / kGroups].values + 2 * (i % kGroups);
        (lower == 0 ? values[0].x : values[0].y) = byte_times(s, i, d);
        (lower == 0 ? values[1].x : values[1].y) = byte_times(m, i, e);
      }
    }
  }

  __device__ static void add_scaled(float2& pair, float upper, float lower, float x_sum,
                                    const Scales& scales, int group) {
    pair.x = fmaf(upper, scales.upper(2 * group), fmaf(x_sum, scales.upper(2 * group + 1), pair.x));
    pair.y = fmaf(lower, scales.lower(2 * group), fmaf(x_sum, scales.lower(2 * group + 1), pair.y));
  }
};

template <>
struct TileProduct<Encoding::q4_k> : ProductWithMinima<NibbleProduct<Format<Encoding::q4_k>>> {};

}  // namespace cuda

#endif

}  // namespace abba
