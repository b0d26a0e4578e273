#include "kernels/layout/reference.hpp"

#include <cstring>

#include "kernels/formats/formats.hpp"

namespace abba::reference {
namespace {

template <Tiled F>
std::vector<std::byte> untiled_as(const Matrix& matrix) {
  using Tile = typename F::Tile;
  const Matrix shape{matrix.encoding, Order::canonical, matrix.rows, matrix.cols};
  std::vector<std::byte> bytes(storage_bytes(shape));
  const Matrix canonical = placed_at(shape, bytes.data());
  const auto place = [&](const std::byte* at) { return &bytes[at - bytes.data()]; };
  const int64_t blocks = matrix.cols / Tile::kWeights;
  for (int64_t index = 0; index < matrix.rows * blocks; ++index) {
    const int row = static_cast<int>(index / blocks);
    const int within = row % tile::kRows;
    const std::byte* from =
        matrix.data + (row / tile::kRows * blocks + index % blocks) * Tile::kBytes;
    for (int plane = 0; plane < Tile::kPlanes; ++plane) {
      std::memcpy(place(F::scale_at(canonical, index, plane)),
                  &from[Tile::kCodeBytes + 2 * Tile::scale_of(within, plane)], 2);
    }
    std::byte* codes = place(F::codes_at(canonical, index));
    for (int col = 0; col < Tile::kWeights; ++col) {
      const int bit = Tile::word_of(within, col / 8) * 32 + Tile::bit_of(within, col % 8);
      const std::byte code = from[bit / 8] >> bit % 8 & std::byte{(1 << Tile::kBits) - 1};
      codes[col * Tile::kBits / 8] |= code << col * Tile::kBits % 8;
    }
  }
  return bytes;
}

}  // namespace

std::vector<std::byte> untiled(const Matrix& matrix) {
  return with_format<std::vector<std::byte>>(matrix.encoding, "matrix.encoding",
                                             [&]<Tiled F>(F) { return untiled_as<F>(matrix); });
}

}  // namespace abba::reference
