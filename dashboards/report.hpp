#pragma once

#include <filesystem>
#include <functional>

#include "results/store/database.hpp"

namespace abba::dashboards {

inline constexpr const char* kDefaultFolder = "abba-report";

struct ReportOptions {
  // How many tunes of each cell, from the newest, bring the raw samples of their whole search.
  int64_t search_samples = 7;
  // Called before each run, from any thread. What it throws leaves the previous report in place.
  std::function<void()> check_interrupt = [] {};
};

struct WrittenReport {
  std::filesystem::path index;
  int64_t runs = 0;
};

// Writes the dashboard (docs/dashboard.md) into `folder`, or replaces the one that is there.
WrittenReport write_report(results::Database& database, const std::filesystem::path& folder,
                           const ReportOptions& options = {});

}  // namespace abba::dashboards
