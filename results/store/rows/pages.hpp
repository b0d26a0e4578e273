#pragma once

// The rows of the dashboard's pages.

#include <set>

#include "results/store/run_log.hpp"

namespace abba::results {

// Rows that only a page reads, so SQLite writes them as JSON itself, which is several times faster.
struct PageRows {
  std::string name;
  std::string columns;  // Separated by commas.
  std::string json;     // A list of lists. Booleans are 0 or 1, and JSON columns stay text.
};
using PageTables = std::vector<PageRows>;

// A few figures of every run, tune and night.
PageTables rows_of_all_runs(Database& database);
PageTables rows_of_all_tunes(Database& database);
PageTables rows_of_all_nights(Database& database);

// Of one run.
PageTables head_rows(Database& database, int64_t run);
PageTables tune_rows(Database& database, int64_t run);
PageTables import_rows(Database& database, int64_t run);
PageTables sample_rows(Database& database, int64_t run, bool confirmation_only);

struct ListedRun {
  int64_t id = 0;
  RunKind kind = RunKind::kUnknown;

  ABBA_FIELDS(id, kind)
};

std::vector<ListedRun> all_runs(Database& database);
// Those that are recorded as running, and are not.
std::vector<int64_t> killed_runs(Database& database);
// The runs of the newest `count` tunes of each cell.
std::set<int64_t> newest_tunes(Database& database, int64_t count);

struct TunedSpeed {
  int64_t series = 0;  // The same for all measurements of one cell.
  int64_t run_id = 0;
  double speed = 0;  // Tokens a second, or where none are counted, runs.

  ABBA_FIELDS(series, run_id, speed)
};

// Each series is in the order of time.
std::vector<TunedSpeed> tuned_speeds(Database& database);

// By the clock that stamps the runs, as in 2026-03-01T12:30Z.
std::string current_minute(Database& database);

}  // namespace abba::results
