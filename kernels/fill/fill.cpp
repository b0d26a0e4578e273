#include "kernels/fill/fill.hpp"

#include "kernels/common/require.hpp"

namespace abba {

Fill fill_of(const Matrix& matrix, uint64_t seed, float deviation) {
  check(matrix);
  require(matrix.order == Order::canonical, "matrix.order", "is not canonical");
  return {.encoding = matrix.encoding,
          .blocks = data_bytes(matrix) / describe(matrix.encoding).block_bytes,
          .data = const_cast<std::byte*>(matrix.data),
          .scales = const_cast<std::byte*>(matrix.scales),
          .biases = const_cast<std::byte*>(matrix.biases),
          .seed = seed,
          .deviation = deviation};
}

void check(const Fill& fill) {
  const Descriptor& format = describe(fill.encoding);
  require(is_computable(fill.encoding), "encoding", "cannot be filled");
  checked_product({fill.blocks, format.block_bytes}, "blocks");
  require(fill.data != nullptr || fill.blocks == 0, "data", "is null");
  require((format.scale_bytes == 0 || fill.scales != nullptr) &&
              (format.bias_bytes == 0 || fill.biases != nullptr),
          "scales or biases", "is null");
}

}  // namespace abba
