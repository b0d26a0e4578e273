#pragma once

#include "base/json_text.hpp"

namespace abba::results {

using base::Json;
using base::parse_json;
using base::read_json_file;
using base::to_text;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class T>
std::optional<T> maybe(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional<T>(value.get<T>());
}

inline std::string text_or_empty(const Json& value) {
  return value.is_string() ? value.get<std::string>() : std::string();
}

}  // namespace abba::results
