#pragma once

// Compiles users' kernels, each in a process of its own, and keeps the results on disk.

#include <filesystem>
#include <span>

#include "variants/user/program.hpp"

namespace abba::decode {

class KernelCompiler {
 public:
  // `architecture` is a GPU's, as in "sm_90a", or empty for the CPU.
  explicit KernelCompiler(const std::string& architecture);

  [[nodiscard]] bool is_compiled(const std::string& text) const;
  // Compiles on every core those of `count` texts that are not compiled yet.
  void compile(size_t count, const std::function<std::string(size_t)>& text_of);
  // Of a text that compile() was given. If that failed, a std::invalid_argument has the first
  // error.
  [[nodiscard]] std::unique_ptr<user::Program> load(const std::string& text) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const std::string& text) const;
  // Returns the compiler's errors.
  [[nodiscard]] std::string compile_one(const std::string& text) const;

  bool cuda_;
  std::filesystem::path folder_;  // of all that one compiler makes with one set of headers
  std::vector<std::string> command_;
  std::map<std::filesystem::path, std::string> errors_;
};

}  // namespace abba::decode
