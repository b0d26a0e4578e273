#include "dashboards/data.hpp"
#include "results/dispatch/dispatch_table.hpp"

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
      shown["diff"] = results::dispatch_diff(before, table);
    }
  } catch (const std::invalid_argument& refusal) {
    shown["refusal"] = refusal.what();
  }
  return shown;
}

}  // namespace

std::string dispatch_data(results::Database& database) {
  // A table is of one commit, and one tune of an experiment must not hide that of the last night.
  const Json commits = database.query(R"sql(
      SELECT git_commit FROM (
        SELECT git_commit, max(finished) AS newest
        FROM tunings CROSS JOIN cells c ON c.id = cell_id CROSS JOIN runs r ON r.id = run_id
        WHERE state = 'complete' GROUP BY git_commit ORDER BY newest DESC LIMIT 4 OFFSET 1)
      WHERE git_commit IS NOT NULL ORDER BY newest DESC)sql");
  Json tables = Json::array();
  tables.push_back(table_with_changes(database, ""));
  for (const Json& row : commits) tables.push_back(table_with_changes(database, row["git_commit"]));
  DataScript script(database);
  script.add("tables", tables);
  return script.text();
}

}  // namespace abba::dashboards
