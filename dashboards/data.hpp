#pragma once

// The text of the site's data files.

#include <set>

#include "dashboards/data_script.hpp"
#include "results/store/records.hpp"

namespace abba::dashboards {

// A file for each run would spend a quarter of a refresh on making and removing files.
inline constexpr int kRunsInAFile = 16;

// A few figures for every run: all that the overview, the history and the lists need.
std::string summary_data(results::Database& database);

std::string dispatch_data(results::Database& database);

// The runs of the newest `count` tunes of each cell.
std::set<int64_t> newest_tunes(results::Database& database, int64_t count);

// Without `search_samples`, a tune brings only the raw samples of its confirmation.
DataScript run_data(results::Database& database, int64_t run, results::RunKind kind,
                    bool search_samples);

}  // namespace abba::dashboards
