#pragma once

// f32, f16 and bf16: a block is one value.

#include "kernels/formats/format.hpp"

namespace abba {

template <Encoding kEncoding>
struct DenseFormat : Blocks<kEncoding, EncodingKind::dense, 1, size_of(scalar_of(kEncoding))> {
  static ExactWeight exact(const Matrix& matrix, int64_t block, int /*j*/) {
    return {load_scalar(matrix.data, scalar_of(kEncoding), block)};
  }
};

template <>
struct Format<Encoding::f32> : DenseFormat<Encoding::f32> {
  static constexpr char kName[] = "f32";
  static constexpr int kGgufType = 0;
};

template <>
struct Format<Encoding::f16> : DenseFormat<Encoding::f16> {
  static constexpr char kName[] = "f16";
  static constexpr int kGgufType = 1;
};

template <>
struct Format<Encoding::bf16> : DenseFormat<Encoding::bf16> {
  static constexpr char kName[] = "bf16";
  static constexpr int kGgufType = 30;
};

}  // namespace abba
