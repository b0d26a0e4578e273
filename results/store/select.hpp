#pragma once

// Queries whose rows are records (fields.hpp). A field without a column, or with NULL in it, keeps
// its default.

#include <cmath>

#include "results/store/database.hpp"
#include "results/store/records.hpp"

namespace abba::results {

template <Record T>
void read_row(const Json& row, T& record);

inline void read_value(const Json& value, std::string& field) { field = text_or_empty(value); }
// A condition that a query computes is 0 or 1.
inline void read_value(const Json& value, bool& field) {
  field = value.is_boolean() ? value.get<bool>() : value != 0;
}
inline void read_value(const Json& value, Json& field) { field = value; }
// A number that was not finite is stored as null, and left out here.
inline void read_value(const Json& value, std::map<std::string, double>& field) {
  for (const auto& [name, number] : value.get_ref<const Json::object_t&>()) {
    if (number.is_number()) field[name] = number.get<double>();
  }
}
template <class T>
void read_value(const Json& value, T& field) {
  value.get_to(field);
}
template <Record T>
void read_value(const Json& object, T& field) {
  read_row(object, field);
}
template <class T>
void read_value(const Json& value, std::optional<T>& field) {
  read_value(value, field.emplace());
}
template <Record T>
void read_value(const Json& list, std::vector<T>& field) {
  for (const Json& item : list) read_row(item, field.emplace_back());
}

template <class T>
void read_column(const Json& row, const char* name, T& field) {
  const auto column = row.find(name);
  if (column != row.end() && !column->is_null()) read_value(*column, field);
}

// Its interval is in the columns low and high.
inline void read_column(const Json& row, const char* name, std::optional<Speedup>& field) {
  std::optional<double> estimate;
  read_column(row, name, estimate);
  if (!estimate) return;
  Speedup& speedup = field.emplace(Speedup{*estimate, 0, HUGE_VAL});
  read_column(row, "low", speedup.low);
  read_column(row, "high", speedup.high);
}

template <Record T>
void read_row(const Json& row, T& record) {
  T::for_each_field(record, [&](const char* name, auto& field) { read_column(row, name, field); });
}

// Where T is no record, the query has one column.
template <class T>
std::vector<T> select(Database& database, const std::string& sql,
                      const std::vector<Json>& parameters = {}) {
  std::vector<T> rows;
  database.for_each_row(sql, parameters, [&](const Json& row) {
    T& record = rows.emplace_back();
    if constexpr (Record<T>) {
      read_row(row, record);
    } else if (!row.front().is_null()) {
      read_value(row.front(), record);
    }
  });
  return rows;
}

template <class T>
std::optional<T> select_first(Database& database, const std::string& sql,
                              const std::vector<Json>& parameters = {}) {
  std::vector<T> rows = select<T>(database, sql, parameters);
  if (rows.empty()) return std::nullopt;
  return std::move(rows.front());
}

}  // namespace abba::results
