#pragma once

// A comparison or a bisection in Markdown, for a pull request.

#include "results/reports/run_report.hpp"

namespace abba::cli {

// GitHub takes comments of 65,536 characters. Rows and texts are cut until a receipt is within
// this.
inline constexpr size_t kMostReceiptBytes = 60'000;

std::string receipt_of(const results::RunReport& run, results::BitsPolicy bits);
// For a run of `abba COMMAND` that has no result. `log` is the end of a build's.
std::string receipt_of_failure(std::string_view command, const std::string& why,
                               const std::vector<std::string>& log);

// Text that GitHub shows as it is, on one line and within one cell of a table.
std::string in_markdown(std::string_view text);

}  // namespace abba::cli
