#pragma once

// The MLX layout: 4-bit codes q, with a scale and a bias for each 64 in planes of their own, which
// are bf16 or f16. Value j is at bit 4(j mod 8) of word j/8, and is fma(q, scale, bias).

#include "kernels/formats/tile_operands.hpp"

namespace abba {

namespace tile {

struct Affine : Shape<kAffineWeights, 4, 2> {
  ABBA_PORTABLE static constexpr int word_of(int row, int octet) {
    return (row % 8 * 4 + octet % 4) * 4 + octet / 4 * 2 + row / 8;
  }
  ABBA_PORTABLE static constexpr int bit_of(int /*row*/, int col) {
    return col % 2 * 16 + col / 2 * 4;
  }
  ABBA_PORTABLE static constexpr int code_bit(int lower, int col) {
    return bit_by_words<Affine>(lower, col);
  }
};

}  // namespace tile

template <Encoding kEncoding>
struct Affine4Format : Blocks<kEncoding, EncodingKind::affine, kAffineWeights, kAffineBytes> {
  static constexpr Scalar kType = scalar_of(kEncoding);
  static constexpr int kCodeBits = 4;
  static constexpr bool kHasBias = true;
  static constexpr int kScaleBytes = 2;
  static constexpr int kBiasBytes = 2;
  using Tile = tile::Affine;

  static ExactWeight exact(const Matrix& matrix, int64_t block, int j) {
    const std::byte pair = matrix.data[block * kAffineBytes + j / 2];
    const int code = std::to_integer<int>(pair) >> (j % 2 * 4) & 15;
    const double bias = load_scalar(matrix.biases, kType, block);
    return {code * double{load_scalar(matrix.scales, kType, block)} + bias, bias};
  }

  ABBA_PORTABLE static constexpr int code_bit(int j) { return 4 * j; }
  ABBA_PORTABLE static const std::byte* codes_at(const Matrix& matrix, int64_t block) {
    return matrix.data + block * kAffineBytes;
  }
  ABBA_PORTABLE static const std::byte* scale_at(const Matrix& matrix, int64_t block, int plane) {
    return (plane == 0 ? matrix.scales : matrix.biases) + 2 * block;
  }
  // The plane of codes is aligned to its words.
  ABBA_PORTABLE static uint32_t codes(const Matrix& matrix, int64_t block, int j) {
    return reinterpret_cast<const uint32_t*>(codes_at(matrix, block))[j / 8];
  }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int /*j*/) {
    return {half_at<kType>(scale_at(matrix, block, 0)), half_at<kType>(scale_at(matrix, block, 1))};
  }

  ABBA_PORTABLE static void seed_scales(const Matrix& matrix, int64_t block, float deviation) {
    constexpr float kCodeDeviation = 4.61F;  // of codes uniform on 0 to 15, whose mean is 7.5
    put_value<kType>(scale_at(matrix, block, 0), deviation / kCodeDeviation);
    put_value<kType>(scale_at(matrix, block, 1), -7.5F * deviation / kCodeDeviation);
  }
};

template <>
struct Format<Encoding::affine4_bf16> : Affine4Format<Encoding::affine4_bf16> {
  static constexpr char kName[] = "affine4_bf16";
};

template <>
struct Format<Encoding::affine4_f16> : Affine4Format<Encoding::affine4_f16> {
  static constexpr char kName[] = "affine4_f16";
};

#ifdef ABBA_CUDA_KERNELS

namespace cuda {

// For every format whose blocks of nibbles lie as these do.
template <class F>
struct NibbleProduct : TileOperands<F> {
  static constexpr bool kIsF16 = F::kType == Scalar::f16;
  static constexpr float kCodeUnit = kIsF16 ? 0x1p-9F : 0x1p-6F;
  static_assert(F::kZeroCode == 0 || (F::kZeroCode == 8 && kIsF16));

  // Two codes, exactly, times kCodeUnit. A low byte is a whole number of the type's smallest value,
  // so either half of it needs a mask and a power of two, but no shift of its own.
  __device__ static uint32_t two_codes(uint32_t word, int i) {
    constexpr uint32_t kLowPower = kIsF16 ? 0x78007800 : 0x7F007F00;   // 2^15, or 2^127
    constexpr uint32_t kHighPower = kIsF16 ? 0x68006800 : 0x7D007D00;  // 2^11, or 2^123
    constexpr uint32_t kLessZeroCode = F::kZeroCode == 0 ? 0x80008000 : 0xA400A400;
    return fma_pair<F::kType>(word >> i / 2 * 8 & 0x000F000FU << i % 2 * 4,
                              i % 2 == 0 ? kLowPower : kHighPower, kLessZeroCode);
  }

  __device__ static Fragment fragment(const typename TileOperands<F>::Codes& codes, int step) {
    const auto row = [&](int lower) {
      const uint32_t word = codes[step / 2 * 2 + lower];
      return uint2{two_codes(word, step % 2 * 2), two_codes(word, step % 2 * 2 + 1)};
    };
    return {row(0), row(1)};
  }
};

template <class F, class Operands = NibbleProduct<F>>
struct Affine4Product : Operands {
  using Operands::kCodeUnit;

  __device__ static void add_scaled(float2& pair, float upper, float lower, float x_sum,
                                    typename Operands::Scales scales, int /*group*/) {
    pair.x = fmaf(x_sum, scales.upper(1), pair.x);
    pair.y = fmaf(x_sum, scales.lower(1), pair.y);
    pair.x = fmaf(upper * (1 / kCodeUnit), scales.upper(0), pair.x);
    pair.y = fmaf(lower * (1 / kCodeUnit), scales.lower(0), pair.y);
  }
};

template <>
struct TileProduct<Encoding::affine4_bf16> : Affine4Product<Format<Encoding::affine4_bf16>> {};
template <>
struct TileProduct<Encoding::affine4_f16> : Affine4Product<Format<Encoding::affine4_f16>> {};

}  // namespace cuda

#endif

}  // namespace abba
