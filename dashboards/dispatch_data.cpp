#include "dashboards/data.hpp"
#include "results/dispatch/dispatch_table.hpp"
#include "results/reports/json.hpp"
#include "results/store/rows/table_tunes.hpp"

namespace abba::dashboards {
namespace {

// Without a commit, the table of the newest tune's.
Json table_with_changes(results::Database& database, const std::string& commit) {
  Json shown = {{"commit", commit}};
  // Tunes that make no table, as when their classes conflict, must not cost the rest of the site.
  try {
    const auto [table, warnings] =
        results::dispatch_table(database, {.commit = commit, .allow_dirty = true});
    shown["table"] = table;
    shown["warnings"] = warnings;
    if (const auto runs = results::tunes_before(database, table); !runs.empty()) {
      const Json before =
          results::dispatch_table(database, {.runs = runs, .allow_dirty = true}).table;
      shown["diff"] = results::json_of(results::dispatch_diff(before, table));
    }
  } catch (const std::invalid_argument& refusal) {
    shown["refusal"] = refusal.what();
  }
  return shown;
}

}  // namespace

std::string dispatch_data(results::Database& database) {
  // A table is of one commit, and one tune of an experiment must not hide that of the last night.
  constexpr int64_t kEarlierCommits = 4;
  Json tables = Json::array();
  tables.push_back(table_with_changes(database, ""));
  for (const std::string& commit : results::earlier_tuned_commits(database, kEarlierCommits)) {
    tables.push_back(table_with_changes(database, commit));
  }
  DataScript script;
  script.add("tables", tables);
  return script.text();
}

}  // namespace abba::dashboards
