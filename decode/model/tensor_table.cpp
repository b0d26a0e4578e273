#include "decode/model/tensor_table.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "decode/model/settings.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

constexpr size_t kMaxRank = 8;

// Tensors that have one problem are one finding.
class Groups {
 public:
  void add(const std::string& group, const std::string& name, const std::string& problem) {
    ++groups_.try_emplace(group, Group{name, problem}).first->second.size;
  }

  void report(Unsupported& unsupported) const {
    for (const auto& [key, group] : groups_) {
      const int others = group.size - 1;
      unsupported.add(fmt::format("tensor {}{} {}", quote(group.first),
                                  others > 0 ? fmt::format(", like {} more,", others) : "",
                                  group.problem));
    }
  }

 private:
  struct Group {
    std::string first, problem;
    int size = 0;
  };
  std::map<std::string, Group> groups_;
};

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
  const Tensor& tensor = take(name, {rows, cols});
  if (!tensor.encoding) {
    stood_in_for_.insert(name);
    return {.matrix = {.rows = rows, .cols = cols}};
  }
  const std::byte* data = tensor.bytes.data();
  return {.matrix = {.encoding = *tensor.encoding, .rows = rows, .cols = cols, .data = data}};
}

std::vector<float> TensorTable::take_floats(const std::string& name, const Shape& shape) {
  const Tensor& tensor = take(name, shape);
  if (!tensor.encoding) {
    stood_in_for_.insert(name);
    std::vector<float> ones(element_count(name, shape), 1);
    return ones;
  }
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

void TensorTable::stack(const std::string& name, int count, const std::string& stack) {
  if (!has(name)) return;
  Tensor tensor = at(name);
  if (tensor.shape.size() != 3 || tensor.shape[0] != count) {
    refuse_tensor(name, fmt::format("has shape {}, which is not a matrix for each of {} experts",
                                    tensor.shape, count));
  }
  tensor.shape = {count * tensor.shape[1], tensor.shape[2]};
  tensors_.erase(name);
  add(stack, std::move(tensor));
}

std::vector<std::string> TensorTable::leftovers() const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors_) {
    if (!taken_.contains(name)) names.push_back(name);
  }
  return names;
}

void TensorTable::add_unreadable(const Filter& in_model, Unsupported& unsupported) const {
  Groups types;
  for (const auto& [name, tensor] : tensors_) {
    const bool dealt_with = taken_.contains(name) && !stood_in_for_.contains(name);
    if (tensor.encoding || dealt_with || !in_model(name)) continue;
    types.add(tensor.type, name,
              "has type " + quote(tensor.type) + ", which abba does not support there");
  }
  types.report(unsupported);
}

void TensorTable::add_leftovers(const Filter& in_model, Unsupported& unsupported) const {
  Groups kinds;
  for (const std::string& name : leftovers()) {
    std::string kind = name;  // without its layer's number
    std::erase_if(kind, [](char letter) { return letter >= '0' && letter <= '9'; });
    if (in_model(name)) kinds.add(kind, name, "has no place in the model that is described");
  }
  kinds.report(unsupported);
}

}  // namespace abba::decode
