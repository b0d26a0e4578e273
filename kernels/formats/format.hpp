#pragma once

// What an encoding's file defines: Format<encoding>, over which every operation is written.
//
// All have kName, kGgufType and their block's size. Those that kernels read also have
//
//   exact(matrix, block, j)      weight j of a block in float64, for the references alone
//
// and the quantized ones, whose weights are (code - kZeroCode) * scale + bias,
//
//   codes(matrix, block, j)      those of weights j to j + 7, kCodeBits apart from the lowest bit.
//                                Codes of 8 bits are signed, or FP8 with kFloatCodes
//   scaling(matrix, block, j)    the scale and bias, which kGroup weights in a row share
//   seeded_codes(bits)           16 bits of a seeded block, from 64 random ones
//   seed_scales(matrix, block, deviation)   then writes its scales, to give it that deviation
//
// packed.hpp derives most of these from where a code lies. One that tensor cores read also has a
// Tile (tile.hpp). Blocks are counted from the start of a canonical matrix, and j is a multiple of
// 8 everywhere but in exact().

#include <cstddef>
#include <cstdint>

#include "kernels/formats/fields.hpp"
#include "kernels/formats/matrix.hpp"

namespace abba {

template <Encoding>
struct Format;

struct ExactWeight {
  double value;
  double offset = 0;  // the part of it that a kernel may apply to a sum of x, and not term by term
};

struct Scaling {
  float scale;
  float bias = 0;
};

// What a Format derives from. It overrides the rest as it needs.
template <Encoding kEncodingOf, EncodingKind kKindOf, int kBlockWeights, int kBlockBytes>
struct Blocks {
  static constexpr Encoding kEncoding = kEncodingOf;
  static constexpr EncodingKind kKind = kKindOf;
  static constexpr Scalar kType = scalar_of(kEncodingOf);
  static constexpr int kWeights = kBlockWeights;
  static constexpr int kBytes = kBlockBytes;

  static constexpr int kGgufType = -1;
  static constexpr int kCodeBits = 8;
  static constexpr int kZeroCode = 0;
  static constexpr int kGroup = kBlockWeights;
  static constexpr bool kHasBias = false;
  static constexpr bool kFloatCodes = false;
  static constexpr int kScaleBytes = 0;  // of a block, in the planes of a Matrix
  static constexpr int kBiasBytes = 0;
  // Whether tensor cores get its codes as fp16 subnormals, which costs precision.
  static constexpr bool kSubnormalCodes = false;

  ABBA_PORTABLE static const std::byte* block_at(const Matrix& matrix, int64_t block) {
    return matrix.data + block * kBlockBytes;
  }
  ABBA_PORTABLE static uint16_t seeded_codes(uint64_t bits) { return static_cast<uint16_t>(bits); }
};

template <class F>
concept Computable = F::kKind != EncodingKind::opaque;
template <class F>
concept Dense = F::kKind == EncodingKind::dense;
template <class F>
concept Quantized = Computable<F> && !Dense<F>;
template <class F>
concept Tiled = requires {
  typename F::Tile;
};

template <class F>
inline constexpr int kTileBytes = 0;
template <Tiled F>
inline constexpr int kTileBytes<F> = F::Tile::kBytes;
template <class F>
inline constexpr int kTileWeights = 0;
template <Tiled F>
inline constexpr int kTileWeights<F> = F::Tile::kWeights;

// The code in the lowest bits of `field`, less the zero code. It is set into the mantissa of 2^23,
// since a GPU converts integers at an eighth of the rate at which it adds.
template <Quantized F>
ABBA_PORTABLE float code_value(uint32_t field) {
  if constexpr (F::kFloatCodes) return F::value_of(field);
  constexpr uint32_t kSign = F::kCodeBits == 8 ? 0x80 : 0;
  constexpr uint32_t kMask = (1U << F::kCodeBits) - 1;
  return float_of_bits((0x4B000000 | kSign) ^ (field & kMask)) - (0x1p23F + kSign + F::kZeroCode);
}

// Code `i` of what codes() returned, likewise.
template <Quantized F, class Codes>
ABBA_PORTABLE float code_value(Codes codes, int i) {
  return code_value<F>(static_cast<uint32_t>(codes >> F::kCodeBits * i));
}

// A weight in fp32, rounded once.
template <Quantized F>
ABBA_PORTABLE float weight_of(float code, Scaling scaling) {
  return F::kHasBias ? fmaf(code, scaling.scale, scaling.bias) : code * scaling.scale;
}

}  // namespace abba
