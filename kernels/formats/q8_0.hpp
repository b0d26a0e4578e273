#pragma once

// Q8_0: an fp16 scale d, then 32 signed bytes q. Weight j is q[j] * d.

#include "kernels/formats/tile.hpp"

namespace abba {

template <>
struct Format<Encoding::q8_0> : Blocks<Encoding::q8_0, EncodingKind::block, 32, 34> {
  static constexpr char kName[] = "q8_0";
  static constexpr int kGgufType = 8;

  static ExactWeight exact(const Matrix& matrix, int64_t block, int j) {
    const std::byte* bytes = block_at(matrix, block);
    return {static_cast<int8_t>(bytes[2 + j]) * double{load_scalar(bytes, Scalar::f16, 0)}};
  }

  ABBA_PORTABLE static uint64_t codes(const Matrix& matrix, int64_t block, int j) {
    return word_at<uint64_t>(codes_at(matrix, block) + j);
  }
  ABBA_PORTABLE static Scaling scaling(const Matrix& matrix, int64_t block, int /*j*/) {
    return {half_at<kType>(block_at(matrix, block))};
  }

  ABBA_PORTABLE static void seed_scales(const Matrix& matrix, int64_t block, float deviation) {
    constexpr float kCodeDeviation = 73.9F;  // of codes uniform on -128 to 127
    put_value<kType>(block_at(matrix, block), deviation / kCodeDeviation);
  }

  // A lane has an octet of its upper row in two words, and then one of its lower row.
  struct Tile : tile::Shape<32, 8, 1> {
    ABBA_PORTABLE static constexpr int word_of(int row, int octet) {
      return (row % 8 * 4 + octet) * 4 + row / 8 * 2;
    }
    ABBA_PORTABLE static constexpr int bit_of(int /*row*/, int col) { return 8 * col; }
    ABBA_PORTABLE static constexpr int scale_of(int row, int /*plane*/) {
      return row % 8 * 2 + row / 8;
    }
  };
  ABBA_PORTABLE static const std::byte* codes_at(const Matrix& matrix, int64_t block) {
    return block_at(matrix, block) + 2;
  }
  ABBA_PORTABLE static const std::byte* scale_at(const Matrix& matrix, int64_t block,
                                                 int /*plane*/) {
    return block_at(matrix, block);
  }
};

#ifdef ABBA_CUDA_KERNELS

template <>
struct cuda::TileProduct<Encoding::q8_0> : TileOperands<Format<Encoding::q8_0>> {
  // Exactly: q + 128 becomes the low byte of the fp16 1,024, and 1,152 is taken away.
  __device__ static uint2 four_codes(uint32_t word) {
    constexpr uint32_t kHighBytes = 0x64646464;
    constexpr uint32_t kMinus1152 = 0xE480E480;
    const uint32_t raised = word ^ 0x80808080;
    return {fma_pair<kType>(__byte_perm(raised, kHighBytes, 0x4140), kOnes<kType>, kMinus1152),
            fma_pair<kType>(__byte_perm(raised, kHighBytes, 0x4342), kOnes<kType>, kMinus1152)};
  }

  __device__ static Sums code_sums(const Codes& codes, const X& x) {
    Sums sums;
    mma<kType>(sums, four_codes(codes[0]), four_codes(codes[2]), first_half(x[0]));
    mma<kType>(sums, four_codes(codes[1]), four_codes(codes[3]), second_half(x[0]));
    return sums;
  }

  __device__ static void add_scaled(float2& pair, float upper, float lower, float /*x_sum*/,
                                    Scales scales) {
    pair.x = fmaf(upper, scales.upper(0), pair.x);
    pair.y = fmaf(lower, scales.lower(0), pair.y);
  }
};

#endif

}  // namespace abba
