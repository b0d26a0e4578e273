#pragma once

// How weights are stored: each encoding is a row of equal blocks. formats.hpp lists the files that
// say what is in a block.

#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/common/scalar.hpp"

namespace abba {

enum class Encoding : uint8_t {
  f32,
  f16,
  bf16,
  pq2_0,
  affine4_bf16,
  affine4_f16,
  q4_0,
  q5_0,
  q5_1,
  q8_0,
  q4_k,
  q5_k,
  q6_k,
  tq1_0,
  tq2_0,
  q2_0,
  q4_1,
  q2_k,
  q3_k,
  iq4_nl,
  iq4_xs,
  mxfp4,
  fp8_e4m3,
};
inline constexpr int kEncodingCount = static_cast<int>(Encoding::fp8_e4m3) + 1;

// Encodings of one kind share their GEMVs, and that operation's name.
enum class EncodingKind : uint8_t {
  opaque,   // blocks that can be relaid out, and that no kernel reads
  dense,    // plain floating-point values
  affine,   // 4-bit codes, with their scales and biases in planes of their own
  ternary,  // 2-bit codes, which have scalar kernels of their own
  block,    // any other codes
};

struct Descriptor {
  Encoding encoding;
  std::string_view name;
  int block_weights;
  int block_bytes;     // without its planes
  int gguf_type = -1;  // its number in GGUF files, if it has one
  EncodingKind kind = EncodingKind::opaque;
  int tile_bytes = 0;    // if it has tiles
  int tile_weights = 0;  // a tile's width, which a tiled matrix's is a multiple of
  int scale_bytes = 0;   // that a block has in Matrix::scales
  int bias_bytes = 0;    // and in Matrix::biases
};

std::span<const Descriptor> descriptors();
const Descriptor& describe(Encoding encoding);

// Whether it has values, a seeded fill, GEMVs and an embedding.
bool is_computable(Encoding encoding);

// How many values of x each of Gemv::group_sums covers; 0 if its GEMV takes none.
int sum_group_of(Encoding encoding);

ABBA_PORTABLE constexpr bool is_dense(Encoding encoding) {
  return encoding == Encoding::f32 || encoding == Encoding::f16 || encoding == Encoding::bf16;
}
ABBA_PORTABLE constexpr bool is_affine(Encoding encoding) {
  return encoding == Encoding::affine4_bf16 || encoding == Encoding::affine4_f16;
}

// The type of a dense encoding's elements, or of a quantized one's 16-bit scales. A GEMV is fastest
// with activations of this type, and a quantized one takes no other.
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
