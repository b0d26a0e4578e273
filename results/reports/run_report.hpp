#pragma once

// Reads runs back, in the JSON form that the commands print (docs/commands.md).

#include <optional>

#include "results/store/database.hpp"

namespace abba::results {

// The newest `limit` runs, oldest first.
Json list_runs(Database& database, std::optional<int64_t> limit = {});

// The same runs as rows of run_summaries, one at a time, as Database::for_each_row gives them.
void for_each_run(Database& database, std::optional<int64_t> limit,
                  const std::function<void(const Json& row)>& visit);

// Everything about one run but its raw samples; by default, the newest run.
Json report(Database& database, std::optional<int64_t> run);

// Tunes that were interrupted or failed, newest first, each with its id and settings.
Json unfinished_tunes(Database& database);

// Turns the columns speedup, low and high into one object, or null.
void nest_speedup(Json& row);

}  // namespace abba::results
