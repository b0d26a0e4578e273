#pragma once

// What the CPU GEMVs of ternary weights in panels share. Their slots are panels.

#include "kernels/common/require.hpp"
#include "kernels/common/vector_activation.hpp"
#include "kernels/gemv/cpu.hpp"
#include "kernels/layout/panels.hpp"

namespace abba::cpu {

inline constexpr int kPairs = kTernaryWeights / 2;  // of columns in a block

// Turns the sums of a panel's `count` rows, from `first` on, into outputs.
inline void finish_panel(const Gemv& gemv, int row, int first, int count, float* sums,
                         const float* up) {
  if (gemv.epilogue == Epilogue::silu_gate && gemv.gated()) {
    for (int i = 0; i < panel::kRows; i += kLanes) {
      store(hn::Mul(vector_silu(load(sums + i)), load(up + i)), sums + i);
    }
  } else if (gemv.epilogue != Epilogue::none) {
    for (int i = 0; i < count; ++i) sums[i] = apply_epilogue(gemv, row, first + i, sums[i], up[i]);
  }
}

// Writes a row's outputs for the slots from `first` on.
template <int kSlots, class Tables, class Multiply>
void multiply_slots(const Gemv& gemv, int row, int first, Tables tables, const Multiply& multiply) {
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
  multiply(weights, tables, ahead, sums);

  const int step = slots_per_output(gemv);
  for (int i = 0; i < kSlots; i += step) {
    const int base = slot_index(gemv, first + i) * panel::kRows;
    const int count = std::min(panel::kRows, gemv.weights.rows - base);
    if (count <= 0) return;
    finish_panel(gemv, row, base, count, sums[i], sums[i + step - 1]);
    store_row(sums[i], count, offset(row_of(gemv.y, row), base));
  }
}

// `tables_of(x, blocks)` prepares a row of x. Each thread calls it, to have the tables in its own
// cache and wait for no other. `multiply` is given where the weights of each of `panels` slots
// start, the tables, how many bytes ahead to ask for weights, and the sums to fill.
template <class TablesOf, class Multiply>
void gemv_in_panels(const Gemv& gemv, int panels, TablesOf tables_of, const Multiply& multiply) {
  check(gemv, Order::panels);
  require(panels == 2 || panels == 4, "panels", "is neither 2 nor 4");
  const int slots = slot_count(gemv, ceil_div(gemv.weights.rows, panel::kRows));
#pragma omp parallel if (worth_threads(gemv))
  for (int row = 0; row < gemv.rows; ++row) {
    const auto tables = tables_of(row_of(gemv.x, row), gemv.weights.cols / kTernaryWeights);
#pragma omp for schedule(dynamic, tasks_a_claim(gemv, ceil_div(slots, panels))) nowait
    for (int first = 0; first < slots; first += panels) {
      panels == 2 ? multiply_slots<2>(gemv, row, first, tables, multiply)
                  : multiply_slots<4>(gemv, row, first, tables, multiply);
    }
  }
}

}  // namespace abba::cpu
