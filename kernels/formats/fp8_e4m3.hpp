#pragma once

// FP8: E4M3 bytes, with an fp32 scale for each 128 of a row in a plane of its own. The two codes
// that stand for NaN are read as 480 and -480, which is where the others' rule leads.

#include "kernels/formats/packed.hpp"
#include "kernels/formats/q8_0.hpp"

namespace abba {

template <>
struct Format<Encoding::fp8_e4m3> : PackedBlocks<Encoding::fp8_e4m3, 128, 128, 8> {
  static constexpr char kName[] = "fp8_e4m3";
  static constexpr int kScaleBytes = 4;
  static constexpr bool kFloatCodes = true;

  // A code's exponent and mantissa, set into those of an fp16, make its value times this.
  static constexpr float kCodeUnit = 0x1p-8F;
  ABBA_PORTABLE static float value_of(uint32_t code) {
    return half_of_bits<kType>(static_cast<uint16_t>((code & 0x80) << 8 | (code & 0x7F) << 7));
  }

  static ExactWeight exact(const Matrix& matrix, int64_t block, int j) {
    const std::byte* code = block_at(matrix, block) + j;
    const int exponent = bits_at(code, 3, 4);
    const int mantissa = bits_at(code, 0, 3);
    const double size = exponent == 0 ? ldexp(mantissa, -9) : ldexp(8 + mantissa, exponent - 10);
    return {(bits_at(code, 7, 1) == 0 ? size : -size) *
            load_scalar(matrix.scales, Scalar::f32, block)};
  }

  ABBA_PORTABLE static constexpr int code_bit(int j) { return 8 * j; }
  ABBA_PORTABLE static const std::byte* scale_at(const Matrix& matrix, int64_t block, int plane) {
    return matrix.scales + block * kScaleBytes + ptrdiff_t{2} * plane;
  }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int /*j*/) {
    return {float_of_bits(word_at<uint32_t>(scale_at(matrix, block, 0))) * (1 / kCodeUnit)};
  }

  ABBA_PORTABLE static void seed_scales(const Matrix& matrix, int64_t block, float deviation) {
    constexpr float kDeviation = 108;
    put_value<Scalar::f32>(scale_at(matrix, block, 0), deviation / kDeviation);
  }

  // As in Q8_0, but a word's odd bytes are its first two columns.
  struct Tile : tile::Layout<128, 32, 8, 0, 2> {
    ABBA_PORTABLE static constexpr int code_bit(int lower, int col) {
      const int word = Format<Encoding::q8_0>::Tile::code_bit(lower, col % kBlock / 4 * 4);
      return col / kBlock * 8 * kCodePiece + word + col % 2 * 16 + (1 - col / 2 % 2) * 8;
    }
    ABBA_PORTABLE static constexpr int scale_of(int row, int plane) {
      return tile::scale_by_rows<kPlanes>(row, plane);
    }
  };
};

#ifdef ABBA_CUDA_KERNELS

template <>
struct cuda::TileProduct<Encoding::fp8_e4m3> : TileOperands<Format<Encoding::fp8_e4m3>> {
  using Scales = FloatScales<1>;

  __device__ static uint32_t odd_bytes(uint32_t word) {
    return (word & 0x80008000) | (word >> 1 & 0x3F803F80);
  }
  __device__ static Fragment fragment(const Codes& codes, int step) {
    const auto row = [](uint32_t word) { return uint2{odd_bytes(word), odd_bytes(word << 8)}; };
    return {row(codes[step]), row(codes[2 + step])};
  }

  __device__ static void scales_of(Scales (&scales)[2], const std::byte* tiles, int first,
                                   int count) {
    constexpr float kGain = 1 / Format<Encoding::fp8_e4m3>::kCodeUnit;
    const float2 both = first < count ? *scale_piece<float2>(tiles, first) : float2{};
    scales[0] = scales[1] = {{{both.x * kGain, both.y * kGain}}};
  }
};

#endif

}  // namespace abba
