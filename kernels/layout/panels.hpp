#pragma once

// PQ2_0 weights with a vector lane for each row. A panel is one block of each of 16 rows: word 0 of
// every row's codes, then word 1, and so on, and last the rows' scales. Panels lie
// [row / 16][block]; rows past the matrix's last are zeros.

#include "kernels/formats/matrix.hpp"

namespace abba::panel {

inline constexpr int kRows = kPanelRows;
inline constexpr int kWords = 8;  // of one row's codes
inline constexpr int kWordBytes = 4 * kRows;
inline constexpr int kCodeBytes = kWords * kWordBytes;
inline constexpr int kBlockHalves = kTernaryBytes / 2;
inline constexpr int kBytes = kRows * kTernaryBytes;

// Where 16-bit piece `half` of a row's canonical block goes, counted in 16 bits.
ABBA_PORTABLE constexpr int place_of(int row, int half) {
  if (half == 0) return kCodeBytes / 2 + row;
  return ((half - 1) / 2 * kRows + row) * 2 + (half - 1) % 2;
}

}  // namespace abba::panel
