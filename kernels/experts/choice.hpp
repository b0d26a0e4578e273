#pragma once

// What the kernels and the reference share: how logits rank, and one choice as a plain GEMV.

#include "kernels/experts/experts.hpp"
#include "kernels/formats/fields.hpp"

namespace abba {

// Orders logits as Route does. No key is the largest integer.
ABBA_PORTABLE uint32_t logit_key(float logit) {
  if (logit != logit) return 0;  // NOLINT(misc-redundant-expression)
  if (logit == 0) logit = 0;     // -0 ties with 0
  uint32_t bits = 0;
  memcpy(&bits, &logit, sizeof bits);
  return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
}

// `count` rows of a canonical matrix, from `first` on.
inline Matrix rows_of(Matrix matrix, int64_t first, int count) {
  matrix.rows = 1;
  matrix.data += first * data_bytes(matrix);
  matrix.scales += first * scale_bytes(matrix);
  matrix.biases += first * bias_bytes(matrix);
  matrix.rows = count;
  return matrix;
}

// The product of a choice with `count` rows of the stacked matrices. It has no y yet.
inline Gemv gemv_of(const ExpertGemv& gemv, int choice, int64_t first, int count) {
  return {.weights = rows_of(gemv.weights, first, count),
          .up = gemv.gated() ? rows_of(gemv.up, first, count) : Matrix{},
          .x = gemv.x_of(choice),
          .rows = 1,
          .epilogue = gemv.epilogue,
          .gate = gemv.gate != nullptr ? gemv.gate + int64_t{choice} * gemv.outputs() : nullptr};
}

}  // namespace abba
