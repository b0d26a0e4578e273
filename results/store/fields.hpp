#pragma once

// A record lists its fields once. A field's name is that of its column in a query (select.hpp), and
// of its key in JSON (reports/json.hpp). An empty text or optional is NULL and null.

#include <nlohmann/json.hpp>

#define ABBA_VISIT_FIELD(name) visit(#name, record.name);

#define ABBA_FIELDS(...)                                   \
  static void for_each_field(auto& record, auto&& visit) { \
    NLOHMANN_JSON_PASTE(ABBA_VISIT_FIELD, __VA_ARGS__)     \
  }

// For a record that has those of `Base` too.
#define ABBA_MORE_FIELDS(Base, ...)                        \
  static void for_each_field(auto& record, auto&& visit) { \
    Base::for_each_field(record, visit);                   \
    NLOHMANN_JSON_PASTE(ABBA_VISIT_FIELD, __VA_ARGS__)     \
  }

namespace abba::results {

struct IgnoreField {
  void operator()(const char*, const auto&) const {}
};

template <class T>
concept Record = requires(T& record) {
  T::for_each_field(record, IgnoreField());
};

}  // namespace abba::results
