#pragma once

#include <cstdint>
#include <span>

#include "base/config_file.hpp"

namespace abba::tuner {

inline constexpr size_t kMostCombinations = 200'000;

struct Parameter {
  std::string name;
  std::vector<base::Json> values;
  std::vector<std::string> spellings;  // As typed, and as commands get them.
};

// For each parameter, an index into its values.
using Combination = std::vector<uint32_t>;

// The combinations that meet every constraint, the last parameter changing fastest. Refuses, at
// the place in `space` that is to blame, bad constraints and spaces that are empty or too large.
std::vector<Combination> allowed_combinations(std::span<const Parameter> parameters,
                                              const base::ConfigValue& space);
// The same, but there may be none.
std::vector<Combination> possible_combinations(std::span<const Parameter> parameters,
                                               const base::ConfigValue& space);

}  // namespace abba::tuner
