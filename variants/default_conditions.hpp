#pragma once

// The longer conditions of abba_default().

#include "kernels/gemv/gemv.hpp"

namespace abba {

// Whether a GEMM with blocks of this size would give work to about as many SMs as a large card has.
inline bool fills_a_card(const Gemv& gemv, int weight_rows, int x_rows) {
  constexpr int kBlocks = 100;
  const int64_t slots = int64_t{gemv.weights.rows} * (gemv.gated() ? 2 : 1);
  return gemv.rows > 16 && slots / weight_rows * ceil_div(gemv.rows, x_rows) >= kBlocks;
}

}  // namespace abba
