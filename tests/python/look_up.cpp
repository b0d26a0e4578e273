// The C++ look-up, for table_test.py. Each line of input names a table and lists its queries. Each
// line of output has their answers, or the refusal of the table.

#include <iostream>

#include "base/json_text.hpp"
#include "variants/table/json_table.hpp"

namespace {

using nlohmann::json;

json answer(const abba::table::JsonTable& table, const json& query) {
  const auto key = query.at("key").get<std::array<std::string, 8>>();
  const abba::table::Choice choice =
      look_up(table.entries(), {key[0], key[1], key[2], key[3], key[4], key[5], key[6], key[7]},
              query.at("batch").get<int64_t>(), query.at("context").get<int64_t>());
  constexpr std::array kMatches{"exact", "in-range", "fallback"};
  return json::array({kMatches.at(static_cast<size_t>(choice.match)),
                      choice.entry != nullptr ? choice.entry - table.entries().data() : -1,
                      choice.takes_default(query.at("numerics").get<std::string>())});
}

json answer_all(const json& request) {
  try {
    const abba::table::JsonTable table(
        abba::base::read_json_file(request.at("table").get<std::string>()));
    json answers = json::array();
    for (const json& query : request.at("queries")) answers.push_back(answer(table, query));
    return answers;
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

}  // namespace

int main() try {
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << abba::base::to_text(answer_all(json::parse(line))) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
