#pragma once

// Lenient access to a harness's JSON, in which any key may be missing or of another type.

#include <cmath>

#include "results/json.hpp"

namespace abba::results {

// Null where `object` is none, or lacks the key.
inline const Json& field(const Json& object, const char* key) {
  static const Json kNull;
  return object.contains(key) ? object[key] : kNull;
}

inline std::optional<double> positive(const Json& value, double scale = 1) {
  const double number = value.is_number() ? value.get<double>() * scale : 0;
  return number > 0 && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

inline std::vector<double> positives(const Json& list) {
  std::vector<double> numbers;
  for (const Json& item : list) {
    if (const auto number = positive(item)) numbers.push_back(*number);
  }
  return numbers;
}

inline std::string spelled(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

}  // namespace abba::results
