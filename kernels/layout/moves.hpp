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

  // Moves 16 bits. `in_canonical` is null for a row past the matrix's last.
  ABBA_PORTABLE void move(uint16_t* in_canonical, uint16_t& in_packed) const {
    if (packing) in_packed = in_canonical != nullptr ? *in_canonical : 0;
    if (!packing && in_canonical != nullptr) *in_canonical = in_packed;
  }
};

// A move is 16 bits.
struct BlockMajorMoves : Sides {
  int block_halves;

  [[nodiscard]] ABBA_PORTABLE int64_t count() const {
    return int64_t{canonical.rows} * row_blocks * block_halves;
  }
  ABBA_PORTABLE void run(int64_t index) const {
    const int64_t place = index / block_halves;
    const int64_t block = place % canonical.rows * row_blocks + place / canonical.rows;
    move(as<uint16_t>(canonical.data) + block * block_halves + index % block_halves,
         as<uint16_t>(packed.data)[index]);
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

// A move is what one lane holds of a tile.
template <Tiled F>
struct TileMoves : Sides {
  using Tile = typename F::Tile;
  static constexpr int kLanes = 32;
  static constexpr int kLoadWords = tile::kLoadBytes / 4;
  static constexpr int kLaneWords = 4 * Tile::kLoads;

  [[nodiscard]] ABBA_PORTABLE int64_t count() const {
    return int64_t{ceil_div(canonical.rows, tile::kRows)} * row_blocks * kLanes;
  }

  ABBA_PORTABLE void run(int64_t index) const {
    const int64_t number = index / kLanes;
    const int lane = static_cast<int>(index % kLanes);
    const std::byte* bytes = packed.data + number * Tile::kBytes;
    const auto stored = [&](int i) -> uint32_t& {
      return as<uint32_t>(bytes)[i / 4 * kLoadWords + 4 * lane + i % 4];
    };
    uint32_t words[kLaneWords] = {};
    for (int i = 0; i < kLaneWords && !packing; ++i) words[i] = stored(i);

    for (int lower = 0; lower < tile::kRows; lower += 8) {
      const int row = lane / 4 + lower;
      const int64_t matrix_row = number / row_blocks * tile::kRows + row;
      const int64_t block = matrix_row * row_blocks + number % row_blocks;
      const bool present = matrix_row < canonical.rows;
      for (int plane = lane % 4; plane < Tile::kPlanes; plane += 4) {
        move(present ? as<uint16_t>(F::scale_at(canonical, block, plane)) : nullptr,
             as<uint16_t>(bytes + Tile::kCodeBytes)[Tile::scale_of(row, plane)]);
      }
      for (int first = 0; first < Tile::kWeights / 8 && present; first += 4) {
        const int word = Tile::word_of(lower, first);  // lane 0's
        move_octet(as<uint16_t>(F::codes_at(canonical, block) + (first + lane % 4) * Tile::kBits),
                   words + word / kLoadWords * 4 + word % 4, lower);
      }
    }
    for (int i = 0; i < kLaneWords && packing; ++i) stored(i) = words[i];
  }

  ABBA_PORTABLE void move_octet(uint16_t* halves, uint32_t* words, int row) const {
    constexpr uint32_t kMask = (1U << Tile::kBits) - 1;
    constexpr int kHalfCodes = 16 / Tile::kBits;
    for (int half = 0; half < 8 / kHalfCodes; ++half) {
      uint32_t codes = packing ? halves[half] : 0;
      for (int i = 0; i < kHalfCodes; ++i) {
        const int bit = Tile::bit_of(row, half * kHalfCodes + i);
        if (packing) words[bit / 32] |= (codes >> Tile::kBits * i & kMask) << bit % 32;
        if (!packing) codes |= (words[bit / 32] >> bit % 32 & kMask) << Tile::kBits * i;
      }
      if (!packing) halves[half] = static_cast<uint16_t>(codes);
    }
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
    case Order::block_major: walk(BlockMajorMoves{sides, descriptor.block_bytes / 2}); break;
    case Order::panels: walk(PanelMoves{sides}); break;
    case Order::tiles:
      with_format(from.encoding, "matrix.encoding", [&]<Tiled F>(F) { walk(TileMoves<F>{sides}); });
      break;
  }
  return result;
}

}  // namespace abba
