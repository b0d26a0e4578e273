#pragma once

// Quantized weights in tensor-core order. A tile is one block of each of 16 rows: 128 words of
// codes, then the rows' scales. Tiles lie [row / 16][block]; rows past the matrix's last are zeros.
//
// Lane l of a warp reads words 4l to 4l + 3 in one load. They hold octets (8 columns) l mod 4,
// l mod 4 + 4, ... of rows l/4 and l/4 + 8, placed so that one mask leaves two neighbouring columns
// in the halves of an mma register.

#include "kernels/layout/encoding.hpp"

namespace abba::tile {

inline constexpr int kRows = 16;
inline constexpr int kCodeWords = 128;
inline constexpr int kCodeBytes = 4 * kCodeWords;

// In both, word_of() and bit_of() place column `col` of an octet of a row, and scale_of() places
// the row's 16-bit scale (plane 0) or bias (plane 1) after the codes.

struct Ternary {
  static constexpr int kWeights = kTernaryWeights;
  static constexpr int kBits = 2;
  static constexpr int kPlanes = 1;
  static constexpr int kBytes = kCodeBytes + 2 * kRows * kPlanes;

  ABBA_PORTABLE static constexpr int word_of(int row, int octet) {
    return (row % 8 * 4 + octet % 4) * 4 + octet / 4;
  }
  ABBA_PORTABLE static constexpr int bit_of(int row, int col) {
    return col % 2 * 16 + col % 4 / 2 * 8 + col / 4 * 4 + row / 8 * 2;
  }
  ABBA_PORTABLE static constexpr int scale_of(int row, int /*plane*/) {
    return row % 8 * 2 + row / 8;
  }
};

struct Affine {
  static constexpr int kWeights = kAffineWeights;
  static constexpr int kBits = 4;
  static constexpr int kPlanes = 2;
  static constexpr int kBytes = kCodeBytes + 2 * kRows * kPlanes;

  ABBA_PORTABLE static constexpr int word_of(int row, int octet) {
    return (row % 8 * 4 + octet % 4) * 4 + octet / 4 * 2 + row / 8;
  }
  ABBA_PORTABLE static constexpr int bit_of(int /*row*/, int col) {
    return col % 2 * 16 + col / 2 * 4;
  }
  ABBA_PORTABLE static constexpr int scale_of(int row, int plane) {
    return row % 8 * 4 + plane * 2 + row / 8;
  }
};

ABBA_PORTABLE constexpr bool exists_for(Encoding encoding) {
  return encoding == Encoding::pq2_0 || is_affine(encoding);
}

ABBA_PORTABLE constexpr int bytes_of(Encoding encoding) {
  return is_affine(encoding) ? Affine::kBytes : Ternary::kBytes;
}

}  // namespace abba::tile
