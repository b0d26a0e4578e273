#pragma once

// A call as a user's kernel gets it: constants that are compiled in, and a flat struct of the rest.
// One list for each operation gives the struct's bytes, its declaration and its explanation.

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "variants/call.hpp"

namespace abba::user {

struct Field {
  enum class Kind : uint8_t { constant, type, format, argument };

  Kind kind;
  std::string name;
  std::string value;  // of an argument, its C++ type
  std::string meaning;
};

class Arguments {
 public:
  // It allocates nothing unless `fields` are asked for, since a CPU's step times it.
  explicit Arguments(const Call& call, std::vector<Field>* fields = nullptr);

  [[nodiscard]] const void* data() const { return bytes_.data(); }
  // A hash of all that is compiled in.
  [[nodiscard]] uint64_t shape() const { return shape_; }
  [[nodiscard]] int rows() const { return rows_; }

  // The rest is for each operation's list.
  void constant(const char* name, int value, const char* meaning);
  void type(const char* name, Scalar type);
  void format(const char* name, Encoding encoding);
  // The argument that a grid's second dimension covers.
  void count(const char* name, int64_t rows, const char* meaning);

  template <class T>
  void add(const char* type, const char* name, const T& value, const char* meaning) {
    size_ = round_up(size_, alignof(T)) + sizeof(T);
    std::memcpy(&bytes_.at(size_ - 1) + 1 - sizeof(T), &value, sizeof(T));
    if (fields_ != nullptr) fields_->push_back({Field::Kind::argument, name, type, meaning});
  }
  void add(const char* name, int value, const char* meaning) { add("int", name, value, meaning); }
  void add(const char* name, float value, const char* meaning) {
    add("float", name, value, meaning);
  }
  void stride(const char* name, int64_t value) {
    add("int64_t", name, value, "elements from one row of it to the next");
  }

 private:
  alignas(8) std::array<std::byte, 512> bytes_{};
  size_t size_ = 0;
  uint64_t shape_ = 0;
  int rows_ = 0;
  std::vector<Field>* fields_;
};

std::vector<Field> fields_of(const Call& call);

}  // namespace abba::user
