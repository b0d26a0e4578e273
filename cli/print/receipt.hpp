#pragma once

// A comparison in Markdown, for a pull request.

#include "results/reports/run_report.hpp"

namespace abba::cli {

std::string receipt_of(const results::RunReport& run, results::BitsPolicy bits);
// For a comparison that has no result. `log` is the end of a build's.
std::string receipt_of_failure(const std::string& why, const std::vector<std::string>& log);

// Text that GitHub shows as it is, on one line and within one cell of a table.
std::string in_markdown(std::string_view text);

}  // namespace abba::cli
