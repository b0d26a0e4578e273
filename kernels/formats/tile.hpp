#pragma once

// Quantized weights in tensor-core order. A tile is a few columns of 16 rows: their codes, the high
// bits of those if they are stored apart, then their scales. Tiles lie [row / 16][column]; rows
// past the matrix's last are zeros.
//
// Rows r and r + 8, "upper" and "lower", are a pair, which lanes 4r to 4r + 3 of a warp read. A
// pair's bytes are cut into pieces, each of which those lanes read at once, and a tile holds the
// first piece of every pair, then the second. So a warp's load is always of consecutive bytes.
//
// A block is the columns whose codes are one piece. Lane l has its octets (8 columns) l mod 4,
// l mod 4 + 4, ..., placed so that few instructions leave two neighbouring columns in the halves of
// an mma register.
//
// A format's Tile derives from Layout, and says where things go:
//
//   code_bit(lower, col), high_bit(lower, col)   among the bits of a pair
//   scale_of(row, plane)                         16 bits of the row's scales, counted after the
//   codes
//
// The format's code_bit(j), high_bit(j) and scale_at(matrix, block, plane) say where they come
// from. Its file also says how a tile is multiplied (tile_operands.hpp).

#include "kernels/formats/format.hpp"

namespace abba::tile {

inline constexpr int kRows = 16;
inline constexpr int kPairs = kRows / 2;
inline constexpr int kLoadBytes = 512;  // 16 for each lane

template <int kTileWeights, int kBlockWeights, int kLowBits, int kBitsApart, int kScalePlanes>
struct Layout {
  static constexpr int kWeights = kTileWeights;
  static constexpr int kBlock = kBlockWeights;
  static constexpr int kBits = kLowBits;
  static constexpr int kHighBits = kBitsApart;
  static constexpr int kPlanes = kScalePlanes;
  static constexpr int kCodeBytes = kRows * kWeights * (kBits + kHighBits) / 8;
  static constexpr int kBytes = kCodeBytes + 2 * kRows * kPlanes;

  // In the bytes of a pair.
  static constexpr int kCodePiece = kBlock * kBits / 4;
  static constexpr int kHighPiece = 16;
  static constexpr int kScalePiece = 4 * kPlanes;
  static constexpr int kHighAt = kWeights * kBits / 4;
  static constexpr int kScalesAt = kCodeBytes / kPairs;
  static constexpr int kPairBytes = kBytes / kPairs;

  // Where byte `at` of a pair lies in the tile.
  ABBA_PORTABLE static constexpr int byte_of(int pair, int at) {
    if (at >= kScalesAt) return kCodeBytes + pair * kScalePiece + at - kScalesAt;
    const int piece = at < kHighAt ? kCodePiece : kHighPiece;
    const int within = at < kHighAt ? at % kCodePiece : at % kHighPiece;
    return (at - within) * kPairs + pair * piece + within;
  }

  // Each word has the upper row's 16 bits of one plane, and then the lower row's.
  ABBA_PORTABLE static constexpr int scale_of(int row, int plane) {
    return (row % kPairs * kPlanes + plane) * 2 + row / kPairs;
  }
};

// A tile of one block.
template <int kBlockWeights, int kCodeBits, int kScalePlanes>
struct Shape : Layout<kBlockWeights, kBlockWeights, kCodeBits, 0, kScalePlanes> {
  static constexpr int kLoads = kRows * kBlockWeights * kCodeBits / 8 / kLoadBytes;
};

// For a Tile that says which word of the tile has an octet, and where a code lies from there.
template <class Tile>
ABBA_PORTABLE constexpr int bit_by_words(int lower, int col) {
  return Tile::word_of(lower * kPairs, col / 8) * 32 + Tile::bit_of(lower * kPairs, col % 8);
}

// For scales that are read a row at a time.
template <int kPlanes>
ABBA_PORTABLE constexpr int scale_by_rows(int row, int plane) {
  return (row % kPairs * 2 + row / kPairs) * kPlanes + plane;
}

// Adds to `block`, a canonical matrix of one block that began as zeros, the scales and the codes
// `col` to `col + count` of that block in `row` of a tiled matrix.
template <Tiled F>
ABBA_PORTABLE void gather(const Matrix& tiled, int64_t row, int col, int count,
                          const Matrix& block) {
  using Tile = typename F::Tile;
  constexpr int kPlanes = Tile::kPlanes * F::kWeights / Tile::kWeights;
  const std::byte* tile =
      tiled.data +
      (row / kRows * (tiled.cols / Tile::kWeights) + col / Tile::kWeights) * Tile::kBytes;
  const auto within = static_cast<int>(row % kRows);
  col %= Tile::kWeights;
  for (int plane = 0; plane < kPlanes; ++plane) {
    const int from = Tile::scale_of(within, col / F::kWeights * kPlanes + plane);
    memcpy(const_cast<std::byte*>(F::scale_at(block, 0, plane)), &tile[Tile::kCodeBytes + 2 * from],
           2);
  }
  const auto copy = [&](int from, int to, int bits) {
    put_bits(const_cast<std::byte*>(block.data), to,
             bits_at(&tile[Tile::byte_of(within % kPairs, from / 8)], from % 8, bits));
  };
  for (int i = 0; i < count; ++i) {
    const int j = (col + i) % F::kWeights;
    copy(Tile::code_bit(within / kPairs, col + i), F::code_bit(j), Tile::kBits);
    if constexpr (Tile::kHighBits > 0) {
      copy(Tile::high_bit(within / kPairs, col + i), F::high_bit(j), Tile::kHighBits);
    }
  }
}

}  // namespace abba::tile
