#pragma once

// A user's kernel file, and what it declares in its `/* abba { ... } */` comment.

#include <filesystem>

#include "tuner/space/constraint.hpp"
#include "variants/user/arguments.hpp"
#include "variants/user/program.hpp"

namespace abba::decode {

inline constexpr size_t kMostKernelVariants = 10'000;

// From a file's name: its back end, and the name of its variants. Anything but C++ or CUDA is
// refused.
Backend backend_of_file(const std::filesystem::path& path);
std::string kernel_name_of(const std::filesystem::path& path);

// Refusals are std::invalid_argument, and name the file and the line.
class KernelFile {
 public:
  explicit KernelFile(const std::filesystem::path& path);

  struct Combination {
    user::Identity identity;
    std::map<std::string, int> parameters;
  };

  // Whether its operation, sites and encodings take such a call.
  [[nodiscard]] bool is_for(const std::string& site, const Call& call) const;
  // Those that the constraints allow at the call's shape, the last parameter changing fastest.
  [[nodiscard]] std::vector<Combination> combinations(const Call& call) const;

  std::string name;
  Backend backend;
  std::string source;  // with the files that it includes from its own folder
  std::string code;    // the same with its declaration left blank, which may change at no cost
  std::string code_hash;
  std::string model;  // for a command that names none
  std::string order = "canonical";

 private:
  base::ConfigValue declared_;
  std::vector<tuner::Parameter> parameters_;
};

// 32 hexadecimal digits.
std::string hash_of_text(std::string_view text);

}  // namespace abba::decode
