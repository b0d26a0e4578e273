#include "decode/model/tensor_table.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "decode/model/settings.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

constexpr size_t kMaxRank = 8;

[[noreturn]] void refuse_type(std::string_view name, const Tensor& tensor) {
  refuse_tensor(name, "has type " + quote(tensor.type) + ", which abba does not support there");
}

}  // namespace

void refuse_tensor(std::string_view name, std::string_view problem) {
  refuse("tensor " + quote(name), problem);
}

int64_t element_count(std::string_view name, const Shape& shape) {
  if (shape.size() > kMaxRank) refuse_tensor(name, "has more than 8 dimensions");
  const std::string field = "the size of tensor " + quote(name);
  int64_t count = 1;
  for (const int64_t extent : shape) count = checked_product({count, extent}, field);
  checked_product({count, sizeof(double)}, field);  // so that a size in bytes cannot wrap either
  return count;
}

void TensorTable::add(const std::string& name, Tensor tensor) {
  if (!tensors_.emplace(name, std::move(tensor)).second) refuse_tensor(name, "appears twice");
}

const Tensor& TensorTable::at(const std::string& name) const {
  if (!has(name)) refuse_tensor(name, "is missing");
  return tensors_.at(name);
}

const Tensor& TensorTable::take(const std::string& name, const Shape& shape) {
  const Tensor& tensor = at(name);
  if (tensor.shape != shape) {
    refuse_tensor(name, fmt::format("has shape {}, but the model's dimensions imply {}",
                                    tensor.shape, shape));
  }
  taken_.insert(name);
  return tensor;
}

Weights TensorTable::take_matrix(const std::string& name, int rows, int cols) {
  const Tensor& tensor = at(name);
  if (!tensor.encoding) refuse_type(name, tensor);
  const std::byte* data = take(name, {rows, cols}).bytes.data();
  return {.matrix = {.encoding = *tensor.encoding, .rows = rows, .cols = cols, .data = data}};
}

std::vector<float> TensorTable::take_floats(const std::string& name, const Shape& shape) {
  const Tensor& tensor = take(name, shape);
  if (!tensor.encoding) refuse_type(name, tensor);
  // Blocks do not straddle rows, so all of them are one row too.
  const Matrix row{.encoding = *tensor.encoding,
                   .rows = 1,
                   .cols = narrow<int>(element_count(name, shape), "the size of " + quote(name)),
                   .data = tensor.bytes.data()};
  std::vector<float> values(row.cols);
  for (int i = 0; i < row.cols; ++i) {
    values[i] = static_cast<float>(weight_at(row, 0, i));
    if (!std::isfinite(values[i])) refuse_tensor(name, "holds a value that is not finite");
  }
  return values;
}

std::vector<std::string> TensorTable::leftovers() const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors_) {
    if (!taken_.contains(name)) names.push_back(name);
  }
  return names;
}

}  // namespace abba::decode
