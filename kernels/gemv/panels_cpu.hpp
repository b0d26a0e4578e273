#pragma once

// What the CPU GEMVs of ternary weights in panels share. Their slots are panels.

#include "kernels/common/vector_activation.hpp"
#include "kernels/gemv/cpu.hpp"
#include "kernels/layout/panels.hpp"

namespace abba::cpu {

// Turns the sums of a panel's rows into outputs.
inline void finish_panel(const Gemv& gemv, float* sums, const float* up) {
  if (gemv.epilogue == Epilogue::silu_gate) {
    for (int i = 0; i < panel::kRows; i += kLanes) {
      store(hn::Mul(vector_silu(load(sums + i)), load(up + i)), sums + i);
    }
  } else if (gemv.epilogue != Epilogue::none) {
    for (int i = 0; i < panel::kRows; ++i) sums[i] = apply_epilogue(gemv, sums[i], up[i]);
  }
}

// Writes a row's outputs for the slots from `first` on. `multiply` is given where each slot's
// weights start, how many bytes ahead to ask for them, and the sums to fill.
template <int kSlots, class Multiply>
void multiply_panels(const Gemv& gemv, int row, int first, const Multiply& multiply) {
  constexpr int kFarBytes = 3 * panel::kBytes;
  constexpr int kShortRowBytes = 24 * panel::kBytes;
  const int panels = ceil_div(gemv.weights.rows, panel::kRows);
  const int64_t stride = int64_t{gemv.weights.cols / kTernaryWeights} * panel::kBytes;
  const std::byte* weights[kSlots];
  for (int i = 0; i < kSlots; ++i) {
    weights[i] =
        slot_matrix(gemv, first + i).data + clamped_index(gemv, first + i, panels) * stride;
  }
  float sums[kSlots][panel::kRows];
  // Further on in a long row of panels, and otherwise to the same place in the next slots.
  const int64_t ahead =
      stride > kShortRowBytes ? kFarBytes : kSlots / slots_per_output(gemv) * stride;
  multiply(weights, ahead, sums);

  const int step = slots_per_output(gemv);
  for (int i = 0; i < kSlots; i += step) {
    const int base = slot_index(gemv, first + i) * panel::kRows;
    const int count = std::min(panel::kRows, gemv.weights.rows - base);
    if (count <= 0) return;
    finish_panel(gemv, sums[i], sums[i + step - 1]);
    store_row(sums[i], count, offset(row_of(gemv.y, row), base));
  }
}

}  // namespace abba::cpu
