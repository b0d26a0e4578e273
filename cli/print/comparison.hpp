#pragma once

// The words and tables of a comparison's report, for the terminal and for its receipt.

#include "cli/print/text.hpp"

namespace abba::cli {

// Prints what is below the heading.
void print_compare(const Json& report);

// A cell in a few words.
std::string label_of(const Json& cell);
// Each has a first row of titles. `compared` is an entry of the report's cells.
std::vector<Row> speed_rows(const Json& report);
std::vector<Row> site_rows(const Json& compared);
// Each note once, with its cell unless all cells have it. `not_run` picks that kind, or the others.
std::vector<std::string> notes_in(const Json& report, bool not_run);

}  // namespace abba::cli
