#pragma once

// Records (store/fields.hpp) as the JSON that commands print.

#include <cmath>

#include "results/json.hpp"
#include "results/store/records.hpp"

namespace abba::results {

template <class T>
Json json_of(const T& value);

inline Json json_of(const std::string& text) { return text.empty() ? Json() : Json(text); }

inline Json json_of(const Speedup& speedup) {
  return {{"estimate", speedup.estimate},
          {"low", speedup.bounded() ? Json(speedup.low) : Json()},
          {"high", std::isfinite(speedup.high) ? Json(speedup.high) : Json()}};
}

template <class T>
Json json_of(const std::optional<T>& value) {
  return value ? json_of(*value) : Json();
}

template <Record T>
Json json_of(const std::vector<T>& records) {
  Json list = Json::array();
  for (const T& record : records) list.push_back(json_of(record));
  return list;
}

template <class T>
Json json_of(const T& value) {
  if constexpr (Record<T>) {
    Json object = Json::object();
    T::for_each_field(value,
                      [&](const char* name, const auto& field) { object[name] = json_of(field); });
    return object;
  } else {
    return value;
  }
}

}  // namespace abba::results
