#pragma once

// A run as other programs read it (docs/your-commands.md). Refusals are std::invalid_argument.

#include "results/store/database.hpp"

namespace abba::results {

// The run's report, whose "figures" have one shape for every kind of run, and their samples. By
// default, the newest run.
Json exported_run(Database& database, std::optional<int64_t> run);

// Both take what exported_run() gives, and refuse a run that has no figures.
std::string as_t4(const Json& run);
std::string as_csv(const Json& run);

// Quoted, and behind an apostrophe if a spreadsheet would take it for a formula.
std::string csv_text(std::string_view text);

}  // namespace abba::results
