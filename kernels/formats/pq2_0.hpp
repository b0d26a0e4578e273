#pragma once

// PQ2_0: an fp16 scale d, then 128 codes. Weight j is at bit 2(j mod 4) of byte j/4, and is
// (code - 1)d.

#include "kernels/formats/tile_operands.hpp"

namespace abba {

namespace tile {

struct Ternary : Shape<kTernaryWeights, 2, 1> {
  ABBA_PORTABLE static constexpr int word_of(int row, int octet) {
    return (row % 8 * 4 + octet % 4) * 4 + octet / 4;
  }
  ABBA_PORTABLE static constexpr int bit_of(int row, int col) {
    return col % 2 * 16 + col % 4 / 2 * 8 + col / 4 * 4 + row / 8 * 2;
  }
  ABBA_PORTABLE static constexpr int code_bit(int lower, int col) {
    return bit_by_words<Ternary>(lower, col);
  }
};

}  // namespace tile

template <>
struct Format<Encoding::pq2_0>
    : Blocks<Encoding::pq2_0, EncodingKind::ternary, kTernaryWeights, kTernaryBytes> {
  static constexpr char kName[] = "pq2_0";
  static constexpr int kGgufType = 142;
  static constexpr int kCodeBits = 2;
  static constexpr int kZeroCode = 1;
  static constexpr bool kSubnormalCodes = true;
  static constexpr float kDeviation = 0.8165F;  // of -1, 0 and 1, equally likely
  using Tile = tile::Ternary;

  static ExactWeight exact(const Matrix& matrix, int64_t block, int j) {
    const std::byte* bytes = block_at(matrix, block);
    const double scale = load_scalar(bytes, Scalar::f16, 0);
    const int code = std::to_integer<int>(bytes[2 + j / 4]) >> (j % 4 * 2) & 3;
    return {(code - 1) * scale, -scale};
  }

  ABBA_PORTABLE static constexpr int code_bit(int j) { return 16 + 2 * j; }
  ABBA_PORTABLE static const std::byte* codes_at(const Matrix& matrix, int64_t block) {
    return block_at(matrix, block) + 2;
  }
  ABBA_PORTABLE static const std::byte* scale_at(const Matrix& matrix, int64_t block,
                                                 int /*plane*/) {
    return block_at(matrix, block);
  }
  ABBA_PORTABLE static uint32_t codes(const Matrix& matrix, int64_t block, int j) {
    return word_at<uint16_t>(codes_at(matrix, block) + j / 4);
  }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int /*j*/) {
    return {half_at<kType>(block_at(matrix, block))};
  }

  // Base-3 digits of a uniform fraction: each is 0, 1 or 2 with no bias.
  ABBA_PORTABLE static uint16_t seeded_codes(uint64_t bits) {
    uint64_t fraction = bits >> 2;
    uint32_t digits = 0;
    for (int i = 0; i < 8; ++i) {
      fraction *= 3;
      digits |= static_cast<uint32_t>(fraction >> 62) << 2 * i;
      fraction &= ~0ULL >> 2;
    }
    return static_cast<uint16_t>(digits);
  }
  ABBA_PORTABLE static void seed_scales(const Matrix& matrix, int64_t block, float deviation) {
    put_value<kType>(block_at(matrix, block), deviation / kDeviation);
  }
};

#ifdef ABBA_CUDA_KERNELS

namespace cuda {

// What Q2_0 shares. A masked code is an fp16 subnormal, so a pair of weights costs one AND.
template <class F, class Operands = TileOperands<F>>
struct TernaryProduct : Operands {
  // From bit 0 on, they are the codes times 2^-24 for the upper row and 2^-22 for the lower.
  __device__ static Fragment fields_from(uint32_t word, int bit) {
    constexpr uint32_t kField = 0x00030003;
    const auto row = [&](int at) { return uint2{word & kField << at, word >> 8 & kField << at}; };
    return {row(bit), row(bit + 2)};
  }

  // The sum of x supplies the "- 1" of each code.
  __device__ static void add_scaled(float2& pair, float upper, float lower, float x_sum,
                                    typename Operands::Scales scales, int group) {
    pair.x = fmaf(fmaf(upper, 0x1p24F, -x_sum), scales.upper(group), pair.x);
    pair.y = fmaf(fmaf(lower, 0x1p22F, -x_sum), scales.lower(group), pair.y);
  }
};

template <>
struct TileProduct<Encoding::pq2_0> : TernaryProduct<Format<Encoding::pq2_0>> {
  static constexpr float kOddStepUnit = 0x1p-4F;
  __device__ static Fragment fragment(const Codes& codes, int step) {
    return fields_from(codes[step / 2], step % 2 * 4);
  }
};

}  // namespace cuda

#endif

}  // namespace abba
