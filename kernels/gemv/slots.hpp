#pragma once

// How every GEMV kernel serves both forms. Its work is a list of slots, each a weight row or a tile
// of them. In the two-matrix form slots alternate between W and U, so that whoever holds an even
// number of consecutive slots holds both factors of its outputs.

#include "kernels/common/activation.hpp"
#include "kernels/gemv/gemv.hpp"

namespace abba {

// For matrices of `count` rows, or tiles.
ABBA_PORTABLE int slot_count(const Gemv& gemv, int count) {
  return gemv.gated() ? 2 * count : count;
}

ABBA_PORTABLE const Matrix& slot_matrix(const Gemv& gemv, int slot) {
  return gemv.gated() && slot % 2 == 1 ? gemv.up : gemv.weights;
}

ABBA_PORTABLE int slot_index(const Gemv& gemv, int slot) { return gemv.gated() ? slot / 2 : slot; }

// A slot past the end reads the last row or tile, and its sums are dropped.
ABBA_PORTABLE int clamped_index(const Gemv& gemv, int slot, int count) {
  const int index = slot_index(gemv, slot);
  return index < count ? index : count - 1;
}

// The slots from one output to the next.
ABBA_PORTABLE int slots_per_output(const Gemv& gemv) { return gemv.gated() ? 2 : 1; }

ABBA_PORTABLE float activate(Epilogue epilogue, float cap, float sum, float up) {
  switch (epilogue) {
    case Epilogue::soft_cap: return cap * tanhf(sum / cap);
    case Epilogue::silu_gate: return silu(sum) * up;
    case Epilogue::gelu_gate: return gelu_tanh(sum) * up;
    case Epilogue::none: break;
  }
  return sum;
}

// An output from its slots' sums. `up` is read in the two-matrix form alone.
ABBA_PORTABLE float apply_epilogue(const Gemv& gemv, int row, int output, float sum, float up) {
  if (gemv.gate != nullptr) {
    up = sum;
    sum = gemv.gate[int64_t{row} * gemv.weights.rows + output];
  }
  return activate(gemv.epilogue, gemv.cap, sum, up);
}

}  // namespace abba
