#pragma once

// What ggml's block formats share. A code is kLowBits in one place, with any kHighBits in another,
// and a format says where: code_bit(j) and high_bit(j), counted from the start of its block.
// Unless it has a codes() or a high_bits() of its own, those of 8 neighbours lie at one place in 8
// consecutive bytes.

#include "kernels/formats/format.hpp"

namespace abba {

inline constexpr uint64_t kEachByte = 0x0101010101010101;

// 32 nibbles in the 16 bytes from `first` on: the low halves, then the high ones.
ABBA_PORTABLE constexpr int nibble_bit(int first, int j) {
  return 8 * (first + j % 16) + j / 16 * 4;
}

// The K-quants' codes of `bits` bits: runs of 32 bytes, each of which has a field of every 32
// codes.
ABBA_PORTABLE constexpr int run_bit(int first, int bits, int j) {
  return 8 * (first + j / (256 / bits) * 32 + j % 32) + j / 32 % (8 / bits) * bits;
}

// Each of the 8 fields of `packed` in a byte of its own.
template <int kBits>
ABBA_PORTABLE uint64_t spread_fields(uint64_t packed) {
  packed = (packed | packed << (32 - 4 * kBits)) & ((1ULL << 4 * kBits) - 1) * 0x100000001;
  packed = (packed | packed << (16 - 2 * kBits)) & ((1ULL << 2 * kBits) - 1) * 0x1000100010001;
  return (packed | packed << (8 - kBits)) & ((1ULL << kBits) - 1) * kEachByte;
}

// Replaces each byte, which is below 16, by that byte of a table whose halves are `low` and `high`.
ABBA_PORTABLE uint64_t look_up_bytes(uint64_t bytes, uint64_t low, uint64_t high) {
#if defined(__F16C__) && !defined(__CUDACC__)
  const __m128i table = _mm_set_epi64x(static_cast<int64_t>(high), static_cast<int64_t>(low));
  return _mm_cvtsi128_si64(_mm_shuffle_epi8(table, _mm_cvtsi64_si128(static_cast<int64_t>(bytes))));
#else
  uint64_t found = 0;
  for (int bit = 0; bit < 64; bit += 8) {
    const auto index = static_cast<unsigned>(bytes >> bit);
    found |= (((index & 8) != 0 ? high : low) >> (index & 7) * 8 & 0xFF) << bit;
  }
  return found;
#endif
}

// Eight signed bytes, the first lowest.
template <class... Levels>
ABBA_PORTABLE constexpr uint64_t table_of(int first, Levels... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return static_cast<uint8_t>(first);
  } else {
    return static_cast<uint8_t>(first) | table_of(rest...) << 8;
  }
}

// Codes whose mean is not 0 get scales of both signs, as a quantizer gives them.
ABBA_PORTABLE float sign_of_block(int64_t block) { return block % 2 == 0 ? 1 : -1; }

template <Encoding kEncodingOf, int kBlockWeights, int kBlockBytes, int kLow, int kHigh = 0>
struct PackedBlocks : Blocks<kEncodingOf, EncodingKind::block, kBlockWeights, kBlockBytes> {
  using F = Format<kEncodingOf>;
  static constexpr int kLowBits = kLow;
  static constexpr int kHighBits = kHigh;

  // What the codes in 8 bytes stand for.
  ABBA_PORTABLE static uint64_t levels(uint64_t codes) { return codes; }

  // No scaling() rounds: each is a 16-bit scale times at most 8 bits.
  static ExactWeight exact(const Matrix& matrix, int64_t block, int j) {
    const std::byte* bytes = F::block_at(matrix, block);
    int code = bits_at(bytes, F::code_bit(j), kLow);
    if constexpr (kHigh > 0) code |= bits_at(bytes, F::high_bit(j), kHigh) << kLow;
    const int level = static_cast<int8_t>(F::levels(code)) - F::kZeroCode;
    const auto [scale, bias] = F::scaling(matrix, block, j / 8 * 8);
    return {level * double{scale} + bias, F::kSubnormalCodes ? -F::kZeroCode * scale : bias};
  }

  template <int kBits>
  ABBA_PORTABLE static uint64_t fields_at(const std::byte* bytes, unsigned bit) {
    const uint64_t word = kBlockBytes % 2 == 0 ? word_at<uint64_t>(bytes + bit / 8)
                                               : word_at<uint64_t, uint8_t>(bytes + bit / 8);
    return word >> bit % 8 & ((1U << kBits) - 1) * kEachByte;
  }
  ABBA_PORTABLE static uint64_t high_bits(const std::byte* bytes, int j) {
    return fields_at<kHigh>(bytes, F::high_bit(j));
  }
  ABBA_PORTABLE static uint64_t codes(const Matrix& matrix, int64_t block, int j) {
    const std::byte* bytes = F::block_at(matrix, block);
    uint64_t codes = fields_at<kLow>(bytes, F::code_bit(j));
    if constexpr (kHigh > 0) codes |= F::high_bits(bytes, j) << kLow;
    return F::levels(codes);
  }

  // Its scales are the 16-bit values from byte kScalesAt on: d, and with a bias then another.
  static constexpr int kScalesAt = 0;
  ABBA_PORTABLE static const std::byte* scale_at(const Matrix& matrix, int64_t block, int plane) {
    return F::block_at(matrix, block) + F::kScalesAt + ptrdiff_t{2} * plane;
  }
  ABBA_PORTABLE static float scale(const Matrix& matrix, int64_t block, int plane) {
    return half_at<Scalar::f16>(scale_at(matrix, block, plane));
  }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int /*j*/) {
    return {scale(matrix, block, 0), F::kHasBias ? scale(matrix, block, 1) : 0};
  }

  // Random bytes have kDeviation when d is 1, and mean 0 when the other is kSeededBias times d.
  ABBA_PORTABLE static void seed_scales(const Matrix& matrix, int64_t block, float deviation) {
    const float d = sign_of_block(block) * deviation / F::kDeviation;
    put_value<Scalar::f16>(scale_at(matrix, block, 0), d);
    if constexpr (F::kHasBias)
      put_value<Scalar::f16>(scale_at(matrix, block, 1), F::kSeededBias * d);
  }
};

}  // namespace abba
