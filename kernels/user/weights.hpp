#pragma once

// Reading weights of any encoding, for a user's kernel.

#include "kernels/formats/format.hpp"
#include "kernels/user/kernel.hpp"

namespace abba {

// Eight weights of a canonical matrix, from a `col` that is a multiple of 8. Past the end of the
// row they are zeros.
template <class F>
ABBA_PORTABLE void load_weights(const Matrix& matrix, int row, int col, float (&weights)[8]) {
  const int64_t first = int64_t{row} * matrix.cols + col;
  if constexpr (Dense<F>) {
    for (int i = 0; i < 8; ++i) {
      if (col + i >= matrix.cols) {
        weights[i] = 0;
      } else if constexpr (F::kType == Scalar::f32) {
        weights[i] = reinterpret_cast<const float*>(matrix.data)[first + i];
      } else {
        weights[i] = half_at<F::kType>(matrix.data + 2 * (first + i));
      }
    }
  } else {
    const auto j = static_cast<int>(first % F::kWeights);
    const auto codes = F::codes(matrix, first / F::kWeights, j);
    const Scaling scaling = F::scaling(matrix, first / F::kWeights, j);
    for (int i = 0; i < 8; ++i) weights[i] = weight_of<F>(code_value<F>(codes, i), scaling);
  }
}

}  // namespace abba
