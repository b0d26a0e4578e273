#pragma once

// A view of a weight matrix. It carries its order, so that no kernel can misread it.

#include <cstddef>
#include <cstdint>

#include "kernels/formats/encoding.hpp"

namespace abba {

enum class Order : uint8_t {
  canonical,    // row by row, as in a model file
  block_major,  // block b of row o is block b * rows + o
  tiles,        // in tensor-core fragment order (tile.hpp)
  panels,       // PQ2_0, with a vector lane for each row (layout/panels.hpp)
};

inline constexpr int kPanelRows = 16;

struct Matrix {
  Encoding encoding = Encoding::f32;
  Order order = Order::canonical;
  int rows = 0;
  int cols = 0;
  const std::byte* data = nullptr;
  // Planes, [rows][blocks], in canonical order only. The affine encodings have both, and FP8
  // scales.
  const std::byte* scales = nullptr;
  const std::byte* biases = nullptr;
};

// The bytes of `data`, `scales`, `biases` and all three. They check the shape, and read no pointer.
int64_t data_bytes(const Matrix& matrix);
int64_t scale_bytes(const Matrix& matrix);
int64_t bias_bytes(const Matrix& matrix);
int64_t storage_bytes(const Matrix& matrix);

// Whether its encoding has tiles, and its rows are whole ones.
bool can_be_tiled(const Matrix& matrix);

// `matrix` with its planes laid one after another in `storage_bytes(matrix)` bytes.
Matrix placed_at(Matrix matrix, const std::byte* storage);

// Checks the shape, the order and the pointers.
void check(const Matrix& matrix);

// One weight of a canonical matrix in host memory, exactly.
double weight_at(const Matrix& matrix, int row, int col);

}  // namespace abba
