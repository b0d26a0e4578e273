#pragma once

// The text of the site's data files.

#include "dashboards/data_script.hpp"

namespace abba::dashboards {

// A file for each run would spend a quarter of a refresh on making and removing files.
inline constexpr int kRunsInAFile = 16;

// A few figures for every run: all that the overview, the history and the lists need.
std::string summary_data(results::Database& database);

std::string dispatch_data(results::Database& database);

// Without `search_samples`, a tune brings only the raw samples of its confirmation.
DataScript run_data(results::Database& database, const results::ListedRun& run,
                    bool search_samples);

}  // namespace abba::dashboards
