#include <fmt/format.h>

#include <map>

#include "dashboards/data.hpp"
#include "dashboards/shifts.hpp"
#include "results/store/run_log.hpp"

namespace abba::dashboards {
namespace {

// `series` is the same for all measurements of one cell. `tunes` is ordered by time, which ids are
// not after a merge.
std::string with_series(std::string_view query) {
  return fmt::format(R"sql(
      WITH keyed AS (
        SELECT id, run_id, min(id) OVER (
                 PARTITION BY device, model, phase, batch, context, sampling, extra) AS series
        FROM cells),
      tunes AS (
        SELECT k.id AS cell_id, run_id, series, lag(k.id) OVER in_time AS previous_cell_id,
               row_number() OVER in_time AS place, count(*) OVER (PARTITION BY series) AS places
        FROM tunings t JOIN keyed k ON k.id = t.cell_id JOIN runs r ON r.id = run_id
        WHERE r.state = 'complete' WINDOW in_time AS (PARTITION BY series ORDER BY started, r.id))
      {})sql",
                     query);
}

void add_runs(results::Database& database, DataScript& script) {
  script.add_rows("cells", "id,device,model,phase,batch,context,sampling,extra,seeded",
                  with_series("SELECT * FROM cells WHERE id IN (SELECT series FROM keyed)"));
  script.add_rows("run_cells", "run_id,series",
                  with_series("SELECT DISTINCT run_id, series FROM keyed"));
  script.add_rows(
      "runs",
      "id,kind,state,started,host,git_commit,dirty,verdict,speedup,low,high,error,night,"
      "failed_checks",
      R"sql(
      SELECT s.*, r.error, n.id AS night,
             (SELECT count(*) FROM cells c JOIN checks ON cell_id = c.id
              WHERE c.run_id = s.id AND NOT passed) AS failed_checks
      FROM run_summaries s JOIN runs r ON r.id = s.id
      LEFT JOIN runs n ON n.uid = json_extract(r.settings, '$.night') ORDER BY s.started, s.id)sql");
  script.add_rows("gates", "run_id,name_a,name_b,fault,message", R"sql(
      SELECT m.* FROM runs r CROSS JOIN comparisons m ON m.run_id = r.id AND purpose = 'compare'
      WHERE kind = 'compare' AND json_extract(settings, '$.night') IS NULL ORDER BY m.id)sql");
  script.add_rows("profiles", "run_id,tune", R"sql(
      SELECT own.run_id, tuned.run_id AS tune FROM profiles p JOIN cells own ON own.id = p.cell_id
      JOIN cells tuned ON tuned.id = p.tuned_cell_id ORDER BY own.run_id)sql");

  Json killed = Json::array();
  for (const Json& run : database.query("SELECT * FROM runs WHERE state = 'running'")) {
    if (results::true_state(run) != results::RunState::kRunning) killed.push_back(run["id"]);
  }
  script.add("killed", killed);
}

void add_tunes(DataScript& script) {
  script.add_rows("tunes",
                  "run_id,series,driver,compiler,threads,tokens_per_second,slowest,fastest,"
                  "roofline_fraction,baseline,bits",
                  with_series(R"sql(
      SELECT n.run_id, series, driver, compiler, json_extract(environment, '$.threads') AS threads,
             t.*, min(tokens_b / seconds_b) AS slowest, max(tokens_b / seconds_b) AS fastest
      FROM tunes n JOIN cells c ON c.id = n.cell_id JOIN tunings t ON t.cell_id = n.cell_id
      LEFT JOIN replicates p ON p.comparison_id = t.comparison_id
      GROUP BY series, place ORDER BY series, place)sql"));
  script.add_rows("changed_choices", "run_id,site,was,now", with_series(R"sql(
      SELECT run_id, new.site, old.variant AS was, new.variant AS now
      FROM tunes n CROSS JOIN choices new ON new.cell_id = n.cell_id
      CROSS JOIN choices old ON old.cell_id = n.previous_cell_id AND old.site = new.site
      WHERE old.variant != new.variant)sql"));
}

void add_shifts(results::Database& database, DataScript& script) {
  struct Series {
    std::vector<int64_t> runs;
    std::vector<double> speeds;
  };
  std::map<int64_t, Series> all;
  for (const Json& tune : database.query(with_series(
           "SELECT series, run_id, tokens_per_second FROM tunes JOIN tunings USING (cell_id) "
           "WHERE tokens_per_second > 0 ORDER BY place"))) {
    Series& series = all[tune["series"]];
    series.runs.push_back(tune["run_id"]);
    series.speeds.push_back(tune["tokens_per_second"]);
  }
  Json shifts = Json::array();
  for (const auto& [id, series] : all) {
    for (const auto [at, ratio] : find_shifts(series.speeds)) {
      shifts.push_back({{"run_id", series.runs[at]}, {"ratio", ratio}});
    }
  }
  script.add("shifts", shifts);
}

void add_nights(DataScript& script) {
  script.add_rows("nights", "run_id,name,executor,git_commit,reference,reference_commit",
                  "SELECT * FROM nights");
  script.add_rows("night_cells", "id,run_id,asked,gpu,state,error,tune_run_id", R"sql(
      SELECT *, iif(state = 'complete', NULL, cell) AS asked FROM night_cells
      ORDER BY run_id, position)sql");
  script.add_rows("pairs", "night_cell_id,against,missing,run_id,verdict,speedup,low,high",
                  "SELECT * FROM night_comparisons LEFT JOIN comparisons ON id = comparison_id");
  script.add_rows("findings",
                  "night_cell_id,kind,against,from_commit,to_commit,site,message,run_id",
                  "SELECT f.*, run_id FROM findings f LEFT JOIN comparisons ON id = comparison_id");
}

}  // namespace

std::string summary_data(results::Database& database) {
  DataScript script(database);
  script.add("written", database.query("SELECT strftime('%Y-%m-%dT%H:%MZ') AS now")[0]["now"]);
  script.add("runs_in_a_file", Json(kRunsInAFile));
  add_runs(database, script);
  add_tunes(script);
  add_shifts(database, script);
  add_nights(script);
  return script.text();
}

std::set<int64_t> newest_tunes(results::Database& database, int64_t count) {
  std::set<int64_t> runs;
  for (const Json& run : database.query(R"sql(
      SELECT run_id FROM (
        SELECT run_id, row_number() OVER (
                 PARTITION BY device, model, phase, batch, context, sampling, extra
                 ORDER BY started DESC, r.id DESC) AS age
        FROM cells JOIN runs r ON r.id = run_id WHERE kind = 'tune')
      WHERE age <= ?)sql",
                                        {count})) {
    runs.insert(run["run_id"].get<int64_t>());
  }
  return runs;
}

}  // namespace abba::dashboards
