#include "dashboards/data_script.hpp"

#include <fmt/format.h>

namespace abba::dashboards {

void DataScript::add(const results::PageTables& tables) {
  for (const auto& [name, columns, json] : tables) {
    members_ += fmt::format("{}: rows(\"{}\", {}),\n", name, columns, json);
  }
}

void DataScript::add(std::string_view name, const Json& value) {
  // As text, because in a literal a user's key "__proto__" would be no key.
  members_ += fmt::format("{}: JSON.parse({}),\n", name, results::to_text(results::to_text(value)));
}

void DataScript::add(std::string_view name, const DataScript& inner) {
  members_ += fmt::format("{}: {{\n{}}},\n", name, inner.members_);
}

}  // namespace abba::dashboards
