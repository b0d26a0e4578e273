#pragma once

#include "cli/options/command.hpp"
#include "results/store/database.hpp"

namespace abba::cli {

// Prints a recorded run as text or, with --json, as JSON, and returns its report. A command that
// has just made a run prints it this way too, so `show` always agrees with it.
Json print_run(const Arguments& arguments, results::Database& database, std::optional<int64_t> run);

// The text of a report, below the heading.
void print_tune(const Json& report);
void print_import(const Json& report);
void print_profile(const Json& report);
void print_night(const Json& report);

// Parts that both share.
void print_missing_counters(const Json& kernels);
std::string throughput(const Json& report);

}  // namespace abba::cli
