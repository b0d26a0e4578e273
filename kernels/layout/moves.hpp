#pragma once

// A relayout as independent moves, which each back end only has to walk. Each kind has count() and
// run(index).

#include "kernels/formats/formats.hpp"
#include "kernels/layout/panels.hpp"

namespace abba {

// The two sides of a relayout.
struct Sides {
  Matrix canonical;
  Matrix packed;
  bool packing;  // from canonical order
  int row_blocks;

  template <class T>
  ABBA_PORTABLE static T* as(const std::byte* bytes) {
    return reinterpret_cast<T*>(const_cast<std::byte*>(bytes));
  }

  // `in_canonical` is null for a row past the matrix's last.
  template <class Unit>
  ABBA_PORTABLE void move(Unit* in_canonical, Unit& in_packed) const {
    if (packing) in_packed = in_canonical != nullptr ? *in_canonical : 0;
    if (!packing && in_canonical != nullptr) *in_canonical = in_packed;
  }
};

// A move is a byte.
struct BlockMajorMoves : Sides {
  int block_bytes;

  [[nodiscard]] ABBA_PORTABLE int64_t count() const {
    return int64_t{canonical.rows} * row_blocks * block_bytes;
  }
  ABBA_PORTABLE void run(int64_t index) const {
    const int64_t place = index / block_bytes;
    const int64_t block = place % canonical.rows * row_blocks + place / canonical.rows;
    move(as<uint8_t>(canonical.data) + block * block_bytes + index % block_bytes,
         as<uint8_t>(packed.data)[index]);
  }
};

// A move is one row's block.
struct PanelMoves : Sides {
  [[nodiscard]] ABBA_PORTABLE int64_t count() const {
    return int64_t{round_up(canonical.rows, panel::kRows)} * row_blocks;
  }
  ABBA_PORTABLE void run(int64_t index) const {
    const int64_t number = index / panel::kRows;
    const int row = static_cast<int>(index % panel::kRows);
    const int64_t matrix_row = number / row_blocks * panel::kRows + row;
    const int64_t first = (matrix_row * row_blocks + number % row_blocks) * panel::kBlockHalves;
    auto* halves = as<uint16_t>(packed.data + number * panel::kBytes);
    for (int half = 0; half < panel::kBlockHalves; ++half) {
      move(matrix_row < canonical.rows ? as<uint16_t>(canonical.data) + first + half : nullptr,
           halves[panel::place_of(row, half)]);
    }
  }
};

// A move is a pair of rows of a tile, which is put together in the thread's own memory.
template <Tiled F>
struct TileMoves : Sides {
  using Tile = typename F::Tile;
  static constexpr int kBlocks = Tile::kWeights / F::kWeights;
  static constexpr int kPlanes = Tile::kPlanes / kBlocks;

  [[nodiscard]] ABBA_PORTABLE int64_t count() const {
    return int64_t{ceil_div(canonical.rows, tile::kRows)} * (row_blocks / kBlocks) * tile::kPairs;
  }

  ABBA_PORTABLE void run(int64_t index) const {
    const int64_t number = index / tile::kPairs;
    const int pair = static_cast<int>(index % tile::kPairs);
    const int row_tiles = row_blocks / kBlocks;
    const std::byte* bytes = packed.data + number * Tile::kBytes;
    const auto stored = [&](int word) -> uint32_t& {
      return *as<uint32_t>(bytes + Tile::byte_of(pair, 4 * word));
    };
    constexpr int kCodeWords = Tile::kScalesAt / 4;
    uint32_t words[kCodeWords];
    for (int i = 0; i < kCodeWords; ++i) words[i] = packing ? 0 : stored(i);

    for (int lower = 0; lower < 2; ++lower) {
      const int row = pair + lower * tile::kPairs;
      const int64_t matrix_row = number / row_tiles * tile::kRows + row;
      const bool present = matrix_row < canonical.rows;
      for (int i = 0; i < kBlocks; ++i) {
        const int64_t block = matrix_row * row_blocks + number % row_tiles * kBlocks + i;
        if (present) move_codes(F::block_at(canonical, block), words, lower, i * F::kWeights);
        for (int plane = 0; plane < kPlanes; ++plane) {
          move(present ? as<uint16_t>(F::scale_at(canonical, block, plane)) : nullptr,
               as<uint16_t>(bytes + Tile::kCodeBytes)[Tile::scale_of(row, i * kPlanes + plane)]);
        }
      }
    }
    for (int i = 0; i < kCodeWords && packing; ++i) stored(i) = words[i];
  }

  // Unpacking leaves zeros where the block has its scales.
  ABBA_PORTABLE void move_codes(const std::byte* block, uint32_t* words, int lower,
                                int first_col) const {
    uint16_t halves[F::kBytes / 2];
    for (int i = 0; i < F::kBytes / 2; ++i) halves[i] = packing ? as<uint16_t>(block)[i] : 0;
    const auto move_field = [&](unsigned in_block, unsigned in_pair, int bits) {
      const uint32_t mask = (1U << bits) - 1;
      uint16_t& half = halves[in_block / 16];
      uint32_t& word = words[in_pair / 32];
      if (packing) word |= (half >> in_block % 16 & mask) << in_pair % 32;
      if (!packing) half |= static_cast<uint16_t>((word >> in_pair % 32 & mask) << in_block % 16);
    };
    for (int j = 0; j < F::kWeights; ++j) {
      move_field(F::code_bit(j), Tile::code_bit(lower, first_col + j), Tile::kBits);
      if constexpr (Tile::kHighBits > 0) {
        move_field(F::high_bit(j), Tile::high_bit(lower, first_col + j), Tile::kHighBits);
      }
    }
    for (int i = 0; i < F::kBytes / 2 && !packing; ++i) as<uint16_t>(block)[i] = halves[i];
  }
};

// Checks a relayout, has `walk` run its moves, and returns the view of its result.
template <class Walk>
Matrix relayout_by(const Matrix& from, Order to, std::byte* storage, const Walk& walk) {
  if (from.order == to) return from;
  check(from);
  const bool packing = from.order == Order::canonical;
  require(packing || to == Order::canonical, "order",
          "must be canonical on one side of a relayout");
  require(storage != from.data, "storage", "is the matrix itself");
  const Matrix result = placed_at({from.encoding, to, from.rows, from.cols}, storage);
  check(result);
  const Descriptor& descriptor = describe(from.encoding);
  const Sides sides{packing ? from : result, packing ? result : from, packing,
                    from.cols / descriptor.block_weights};
  switch (sides.packed.order) {
    case Order::canonical: break;
    case Order::block_major: walk(BlockMajorMoves{sides, descriptor.block_bytes}); break;
    case Order::panels: walk(PanelMoves{sides}); break;
    case Order::tiles:
      with_format(from.encoding, "matrix.encoding", [&]<Tiled F>(F) { walk(TileMoves<F>{sides}); });
      break;
  }
  return result;
}

}  // namespace abba
