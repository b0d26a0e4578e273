#include "kernels/layout/reference.hpp"

#include "kernels/formats/formats.hpp"

namespace abba::reference {
namespace {

template <Tiled F>
std::vector<std::byte> untiled_as(const Matrix& matrix) {
  const Matrix shape{matrix.encoding, Order::canonical, matrix.rows, matrix.cols};
  std::vector<std::byte> bytes(storage_bytes(shape));
  const Matrix canonical = placed_at(shape, bytes.data());
  const int64_t blocks = matrix.cols / F::kWeights;
  for (int64_t index = 0; index < matrix.rows * blocks; ++index) {
    const Matrix block{.data = F::block_at(canonical, index),
                       .scales = canonical.scales + index * F::kScaleBytes,
                       .biases = canonical.biases + index * F::kBiasBytes};
    tile::gather<F>(matrix, index / blocks, static_cast<int>(index % blocks) * F::kWeights,
                    F::kWeights, block);
  }
  return bytes;
}

}  // namespace

std::vector<std::byte> untiled(const Matrix& matrix) {
  return with_format<std::vector<std::byte>>(matrix.encoding, "matrix.encoding",
                                             [&]<Tiled F>(F) { return untiled_as<F>(matrix); });
}

}  // namespace abba::reference
