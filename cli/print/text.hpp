#pragma once

// Terminal output. Names and messages come from workers and files, so everything printed here
// passes through printable().

#include <string>
#include <string_view>
#include <vector>

#include "results/json.hpp"

namespace abba::cli {

using results::Json;

// Spells out control characters, so that text cannot move the cursor or start a line.
std::string printable(std::string_view text);

void print_line(std::string_view line = "");
void print_json(const Json& json);
// Both go to standard error.
void progress(std::string_view line);
void complain(std::string_view why);

using Row = std::vector<std::string>;
// Aligns the columns under the first row, and leaves out those that are unknown throughout.
void print_table(const std::vector<Row>& rows);
// A table under a title, unless it has only its first row.
void print_section(std::string_view title, const std::vector<Row>& rows);

// Each gives "-" for null.
std::string text(const Json& value);
std::string yes_or_no(const Json& value);
std::string number(const Json& value, int decimals);
std::string percent(const Json& fraction, int decimals = 0);
std::string duration(const Json& seconds);
std::string speedup(const Json& estimate, const Json& low, const Json& high);
std::string speedup(const Json& interval);

}  // namespace abba::cli
