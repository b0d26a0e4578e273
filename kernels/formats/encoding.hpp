#pragma once

// How weights are stored: each encoding is a row of equal blocks.

#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/common/scalar.hpp"

namespace abba {

enum class Encoding : uint8_t {
  f32,
  f16,
  bf16,
  // An fp16 scale d, then 128 codes: weight j is at bit 2(j mod 4) of byte j/4, and is (code - 1)d.
  pq2_0,
  // The MLX layout: 4-bit codes q, with a scale and a bias for each 64 in planes of their own.
  // Value j is at bit 4(j mod 8) of word j/8, and is fma(q, scale, bias).
  affine4_bf16,
  affine4_f16,
  // GGUF block types that can be relaid out, and have no GEMV here.
  q4_0,
  q5_0,
  q5_1,
  q8_0,
  q4_k,
  q5_k,
  q6_k,
  tq1_0,
  tq2_0,
};

struct Descriptor {
  Encoding encoding;
  std::string_view name;
  int block_weights;
  int block_bytes;  // of the affine encodings, the codes alone
};

std::span<const Descriptor> descriptors();
const Descriptor& describe(Encoding encoding);

ABBA_PORTABLE constexpr bool is_dense(Encoding encoding) { return encoding <= Encoding::bf16; }
ABBA_PORTABLE constexpr bool is_affine(Encoding encoding) {
  return encoding == Encoding::affine4_bf16 || encoding == Encoding::affine4_f16;
}

// The type of a dense encoding's elements, or of a quantized one's scales. A GEMV is fastest with
// activations of this type.
ABBA_PORTABLE constexpr Scalar scalar_of(Encoding encoding) {
  if (encoding == Encoding::f32) return Scalar::f32;
  return encoding == Encoding::bf16 || encoding == Encoding::affine4_bf16 ? Scalar::bf16
                                                                          : Scalar::f16;
}

inline constexpr int kTernaryWeights = 128;
inline constexpr int kTernaryBytes = 34;
inline constexpr int kAffineWeights = 64;
inline constexpr int kAffineBytes = 32;

}  // namespace abba
