#pragma once

// The tensors of mapped files, by name. It remembers which were taken, because one that is left
// over is a feature that the decode would silently lack.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "decode/model/model.hpp"
#include "decode/model/unsupported.hpp"

namespace abba::decode {

using Shape = std::vector<int64_t>;  // outermost first

struct Tensor {
  std::string type;                  // as its format names it
  std::optional<Encoding> encoding;  // absent for types that are no matrix by themselves
  Shape shape;
  std::span<const std::byte> bytes;  // readers check it against the shape, for types they know
};

class TensorTable {
 public:
  void add(const std::string& name, Tensor tensor);
  [[nodiscard]] bool has(const std::string& name) const { return tensors_.contains(name); }
  [[nodiscard]] const Tensor& at(const std::string& name) const;

  const Tensor& take(const std::string& name, const Shape& shape);
  // For a type that abba cannot read, these two give stand-ins, and add_unreadable() names it.
  Weights take_matrix(const std::string& name, int rows, int cols);
  std::vector<float> take_floats(const std::string& name, const Shape& shape);

  // Makes a tensor of `count` matrices, [count][rows][cols], one matrix of all their rows, and
  // gives it the name `stack`. It does nothing if there is no such tensor.
  void stack(const std::string& name, int count, const std::string& stack);

  [[nodiscard]] std::vector<std::string> leftovers() const;

  // Of the tensors that are `in_model`: the types that no reader has dealt with, and the leftovers.
  using Filter = std::function<bool(const std::string&)>;
  void add_unreadable(const Filter& in_model, Unsupported& unsupported) const;
  void add_leftovers(const Filter& in_model, Unsupported& unsupported) const;

 private:
  std::map<std::string, Tensor> tensors_;
  std::set<std::string> taken_;
  std::set<std::string> stood_in_for_;
};

[[noreturn]] void refuse_tensor(std::string_view name, std::string_view problem);

// The number of elements, checked against overflow.
int64_t element_count(std::string_view name, const Shape& shape);

}  // namespace abba::decode
