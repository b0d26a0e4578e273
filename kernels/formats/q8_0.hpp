#pragma once

// Q8_0: an fp16 scale d, then 32 signed bytes q. Weight j is q[j] * d.

#include "kernels/formats/tile_operands.hpp"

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
    ABBA_PORTABLE static constexpr int code_bit(int lower, int col) {
      return tile::bit_by_words<Tile>(lower, col);
    }
  };
  ABBA_PORTABLE static constexpr int code_bit(int j) { return 16 + 8 * j; }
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
  __device__ static Fragment fragment(const Codes& codes, int step) {
    const auto row = [](uint32_t word) { return bytes_as_halves<128>(word ^ 0x80808080); };
    return {row(codes[step]), row(codes[2 + step])};
  }
};

#endif

}  // namespace abba
