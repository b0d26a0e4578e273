#include "kernels/formats/matrix.hpp"

#include <limits>

#include "kernels/formats/formats.hpp"

namespace abba {
namespace {

// Kernels round both extents up in int arithmetic.
constexpr int kMaxExtent = std::numeric_limits<int>::max() / 2;

bool has_planes(const Matrix& matrix) {
  return describe(matrix.encoding).scale_bytes > 0 && matrix.order != Order::tiles;
}

int64_t plane_bytes(const Matrix& matrix, int Descriptor::*of_a_block) {
  const Descriptor& descriptor = describe(matrix.encoding);
  return has_planes(matrix) ? data_bytes(matrix) / descriptor.block_bytes * descriptor.*of_a_block
                            : 0;
}

}  // namespace

int64_t data_bytes(const Matrix& matrix) {
  const Descriptor& descriptor = describe(matrix.encoding);
  require_within(matrix.rows, 1, kMaxExtent, "matrix.rows");
  require_within(matrix.cols, 1, kMaxExtent, "matrix.cols");
  require_multiple(matrix.cols, descriptor.block_weights, "matrix.cols");
  require(matrix.order != Order::tiles || descriptor.tile_bytes > 0, "matrix.order",
          "is tiles, which this encoding does not have");
  require(matrix.order != Order::block_major || !(is_dense(matrix.encoding) || has_planes(matrix)),
          "matrix.order", "is block_major, which only block-quantized encodings have");
  require(matrix.order != Order::panels || descriptor.kind == EncodingKind::ternary, "matrix.order",
          "is panels, which only PQ2_0 has");
  const int blocks = matrix.cols / descriptor.block_weights;
  switch (matrix.order) {
    case Order::panels:
      return checked_product({round_up(matrix.rows, kPanelRows), blocks, descriptor.block_bytes},
                             "matrix size");
    case Order::tiles:
      require_multiple(matrix.cols, descriptor.tile_weights, "matrix.cols");
      return checked_product({ceil_div(matrix.rows, tile::kRows),
                              matrix.cols / descriptor.tile_weights, descriptor.tile_bytes},
                             "matrix size");
    case Order::canonical:
    case Order::block_major: break;
  }
  return checked_product({matrix.rows, blocks, descriptor.block_bytes}, "matrix size");
}

int64_t scale_bytes(const Matrix& matrix) { return plane_bytes(matrix, &Descriptor::scale_bytes); }
int64_t bias_bytes(const Matrix& matrix) { return plane_bytes(matrix, &Descriptor::bias_bytes); }

int64_t storage_bytes(const Matrix& matrix) {
  return data_bytes(matrix) + scale_bytes(matrix) + bias_bytes(matrix);
}

bool can_be_tiled(const Matrix& matrix) {
  const int width = describe(matrix.encoding).tile_weights;
  return width > 0 && matrix.cols % width == 0;
}

Matrix placed_at(Matrix matrix, const std::byte* storage) {
  matrix.data = storage;
  matrix.scales = matrix.biases = nullptr;
  if (has_planes(matrix)) {
    matrix.scales = storage + data_bytes(matrix);
    if (bias_bytes(matrix) > 0) matrix.biases = matrix.scales + scale_bytes(matrix);
  }
  return matrix;
}

void check(const Matrix& matrix) {
  const auto aligned = [](const std::byte* pointer, int bytes) {
    return pointer != nullptr && reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
  };
  data_bytes(matrix);
  int alignment =
      describe(matrix.encoding).block_bytes % 2 == 1 ? 1 : size_of(scalar_of(matrix.encoding));
  if (matrix.order == Order::tiles) alignment = 16;
  if (has_planes(matrix)) {
    if (is_affine(matrix.encoding)) alignment = 4;
    require(aligned(matrix.scales, 2), "matrix.scales", "is null or odd");
    require(bias_bytes(matrix) == 0 || aligned(matrix.biases, 2), "matrix.biases",
            "is null or odd");
  }
  require(aligned(matrix.data, alignment), "matrix.data", "is null or not aligned to its elements");
}

double weight_at(const Matrix& matrix, int row, int col) {
  require(matrix.order == Order::canonical, "matrix.order", "is not canonical");
  const int64_t index = int64_t{row} * matrix.cols + col;
  return with_format<double>(matrix.encoding, "matrix.encoding", [&]<Computable F>(F) {
    return F::exact(matrix, index / F::kWeights, col % F::kWeights).value;
  });
}

}  // namespace abba
