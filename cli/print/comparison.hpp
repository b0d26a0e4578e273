#pragma once

// The words and tables of a comparison's report, for the terminal and for its receipt.

#include "cli/print/text.hpp"
#include "results/reports/comparison_report.hpp"

namespace abba::cli {

// The names of A and B; for two commands, only what differs.
std::pair<std::string, std::string> side_labels(const results::ComparedCellRow& compared);

// Each has a first row of titles.
std::vector<Row> speed_rows(const results::CompareReport& report);
std::vector<Row> site_rows(const results::ComparedCellRow& compared);
// Each note once, with its cell unless all cells have it. `not_run` picks that kind, or the others.
std::vector<std::string> notes_in(const results::CompareReport& report, bool not_run);

// The ratio of total times, and the tails of the sides that are called `a` and `b`.
std::string totals_in_words(const results::RunTotals& totals, const sdk::Environment& environment,
                            std::string_view a, std::string_view b);

}  // namespace abba::cli
