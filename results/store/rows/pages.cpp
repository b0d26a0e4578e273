#include "results/store/rows/pages.hpp"

#include <fmt/format.h>

#include "results/store/select.hpp"

namespace abba::results {
namespace {

class TableReader {
 public:
  // Every query gets these parameters.
  explicit TableReader(Database& database, std::vector<Json> parameters = {})
      : database_(database), parameters_(std::move(parameters)) {}

  void add(const char* name, const char* columns, std::string_view query) {
    const std::string sql =
        fmt::format("SELECT json_group_array(json_array({})) FROM ({})", columns, query);
    tables_.push_back(
        {name, columns, std::move(select<std::string>(database_, sql, parameters_).at(0))});
  }
  PageTables take() { return std::move(tables_); }

 private:
  Database& database_;
  std::vector<Json> parameters_;
  PageTables tables_;
};

// A tune that kept its baseline timed it alone, in place of a confirmation.
constexpr const char* kConfirmation = R"sql((purpose = 'confirmation' OR id IN (
    SELECT comparison_id FROM cells c JOIN tunings ON cell_id = c.id WHERE c.run_id = ?1)))sql";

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

}  // namespace

PageTables rows_of_all_runs(Database& database) {
  TableReader tables(database);
  tables.add("cells", "id,device,model,phase,batch,context,sampling,extra,seeded,command",
             with_series(R"sql(
      SELECT *, iif(json_type(environment, '$.figure_from') IS NULL, NULL, environment) AS command
      FROM cells WHERE id IN (SELECT series FROM keyed))sql"));
  tables.add("run_cells", "run_id,series",
             with_series("SELECT DISTINCT run_id, series FROM keyed"));
  tables.add("runs",
             "id,kind,state,started,host,git_commit,dirty,verdict,speedup,low,high,error,night,"
             "bisection,failed_checks",
             R"sql(
      SELECT s.*, r.error, n.id AS night, b.id AS bisection,
             (SELECT count(*) FROM cells c JOIN checks ON cell_id = c.id
              WHERE c.run_id = s.id AND NOT passed) AS failed_checks
      FROM run_summaries s JOIN runs r ON r.id = s.id
      LEFT JOIN runs n ON n.uid = coalesce(json_extract(r.settings, '$.night'),
                                           json_extract(r.settings, '$.for_night'))
      LEFT JOIN runs b ON b.uid = json_extract(r.settings, '$.bisection')
      ORDER BY s.started, s.id)sql");
  tables.add("bisections", "run_id,kind,text", R"sql(
      SELECT b.id AS run_id, n.kind, n.text FROM comparison_notes n
      CROSS JOIN comparisons m ON m.id = n.comparison_id CROSS JOIN runs r ON r.id = m.run_id
      CROSS JOIN runs b ON b.uid = json_extract(r.settings, '$.bisection')
      WHERE n.kind IN ('found', 'spread', 'no-change', 'not-found'))sql");
  tables.add("gates", "run_id,series,name_a,name_b,fault,message", with_series(R"sql(
      SELECT m.*, series FROM runs r
      CROSS JOIN comparisons m ON m.run_id = r.id AND purpose = 'compare'
      CROSS JOIN plans p ON p.id = m.plan_a JOIN keyed k ON k.id = p.cell_id
      WHERE kind = 'compare' AND json_extract(settings, '$.night') IS NULL ORDER BY m.id)sql"));
  tables.add("skipped_cells", "run_id,cell,why", "SELECT * FROM skipped_cells ORDER BY id");
  tables.add("profiles", "run_id,tune", R"sql(
      SELECT own.run_id, tuned.run_id AS tune FROM profiles p JOIN cells own ON own.id = p.cell_id
      JOIN cells tuned ON tuned.id = p.tuned_cell_id ORDER BY own.run_id)sql");
  return tables.take();
}

PageTables rows_of_all_tunes(Database& database) {
  TableReader tables(database);
  tables.add("tunes",
             "run_id,series,driver,compiler,threads,tokens_per_second,slowest,fastest,"
             "roofline_fraction,baseline,bits,seconds,command,has_choices",
             with_series(R"sql(
      SELECT n.run_id, series, driver, compiler, json_extract(environment, '$.threads') AS threads,
             t.*, min(tokens_b / seconds_b) AS slowest, max(tokens_b / seconds_b) AS fastest,
             iif(tokens_per_second IS NULL,
                 (SELECT seconds_b FROM comparisons WHERE id = t.comparison_id), NULL) AS seconds,
             EXISTS (SELECT 1 FROM choices WHERE cell_id = n.cell_id) AS has_choices,
             iif(json_type(environment, '$.figure_from') IS NULL, NULL, environment) AS command
      FROM tunes n JOIN cells c ON c.id = n.cell_id JOIN tunings t ON t.cell_id = n.cell_id
      LEFT JOIN replicates p ON p.comparison_id = t.comparison_id
      GROUP BY series, place ORDER BY series, place)sql"));
  tables.add("changed_choices", "run_id,site,was,now", with_series(R"sql(
      SELECT run_id, new.site, old.variant AS was, new.variant AS now
      FROM tunes n CROSS JOIN choices new ON new.cell_id = n.cell_id
      CROSS JOIN choices old ON old.cell_id = n.previous_cell_id AND old.site = new.site
      WHERE old.variant != new.variant)sql"));
  return tables.take();
}

PageTables rows_of_all_nights(Database& database) {
  TableReader tables(database);
  tables.add("nights", "run_id,name,executor,git_commit,reference,reference_commit",
             "SELECT * FROM nights");
  tables.add("night_cells", "id,run_id,asked,gpu,state,error,tune_run_id", R"sql(
      SELECT *, iif(state = 'complete', NULL, cell) AS asked FROM night_cells
      ORDER BY run_id, position)sql");
  tables.add("pairs", "night_cell_id,against,missing,run_id,verdict,speedup,low,high",
             "SELECT * FROM night_comparisons LEFT JOIN comparisons ON id = comparison_id");
  tables.add("findings", "night_cell_id,kind,against,from_commit,to_commit,site,message,run_id",
             "SELECT f.*, run_id FROM findings f LEFT JOIN comparisons ON id = comparison_id");
  return tables.take();
}

PageTables head_rows(Database& database, int64_t run) {
  TableReader tables(database, {run});
  tables.add("heads", "finished,abba_version,settings,worker,environment,bandwidth", R"sql(
      SELECT finished, abba_version, settings, worker, environment, bandwidth
      FROM runs r LEFT JOIN cells c ON c.run_id = r.id WHERE r.id = ? ORDER BY c.id LIMIT 1)sql");
  return tables.take();
}

PageTables tune_rows(Database& database, int64_t run) {
  TableReader tables(database, {run});
  tables.add("tunings", "bits_policy,baseline,bit_exact,ending,untried,restored,comparison_id",
             "SELECT t.* FROM cells c JOIN tunings t ON t.cell_id = c.id WHERE run_id = ?");
  tables.add("sites", "site,operation,shape,default_variant,variant,pinned,idle", R"sql(
      SELECT * FROM cells c JOIN sites s ON s.cell_id = c.id LEFT JOIN choices USING (cell_id, site)
      WHERE run_id = ? ORDER BY position)sql");
  // Whole numbers here and below, since SQLite prints them much faster.
  tables.add(
      "trials",
      "site,variant,status,reason,against,comparison_id,speedup_ppm,low_ppm,high_ppm,bit_exact",
      R"sql(
      SELECT t.*, CAST(speedup * 1e6 + 0.5 AS INTEGER) AS speedup_ppm,
             CAST(low * 1e6 + 0.5 AS INTEGER) AS low_ppm,
             CAST(high * 1e6 + 0.5 AS INTEGER) AS high_ppm
      FROM cells c JOIN trials t ON t.cell_id = c.id WHERE run_id = ?)sql");
  tables.add("kernels", "site,variant,chain,nanoseconds,achieved_ppm,theoretical_ppm",
             R"sql(
      SELECT s.site, s.variant, k.site AS chain,
             CAST(coalesce(launches, 1) * seconds * share * 1e9 AS INTEGER) AS nanoseconds,
             CAST(achieved_occupancy * 1e6 AS INTEGER) AS achieved_ppm,
             CAST(theoretical_occupancy * 1e6 AS INTEGER) AS theoretical_ppm
      FROM cells c JOIN kernel_sites s ON s.cell_id = c.id JOIN kernels k ON k.id = s.kernel_id
      WHERE run_id = ?)sql");
  tables.add("class_winners", "site,numerics,variant,against,speedup,low,high",
             "SELECT * FROM cells c JOIN class_winners ON cell_id = c.id WHERE run_id = ?");
  tables.add("finals",
             "id,purpose,title,site,name_a,name_b,verdict,speedup,low,high,bit_exact,message",
             R"sql(
      SELECT * FROM comparisons WHERE run_id = ?1 AND (purpose = 'question' OR purpose = 'named-plan'
        AND plan_b = coalesce((SELECT m.plan_b FROM cells c JOIN tunings t ON t.cell_id = c.id
                               JOIN comparisons m ON m.id = t.comparison_id WHERE c.run_id = ?1),
                              plan_b)))sql");
  return tables.take();
}

// A search space may have a million figures, and a page shows the fastest.
PageTables import_rows(Database& database, int64_t run) {
  TableReader tables(database, {run});
  tables.add("imports", "file,format,total", R"sql(
      SELECT i.*, (SELECT count(*) FROM unpaired_figures WHERE cell_id = c.id) AS total
      FROM cells c JOIN imports i ON i.cell_id = c.id WHERE run_id = ?)sql");
  tables.add("figures", "name,parameters,seconds,metrics,failure", R"sql(
      SELECT f.* FROM cells c JOIN unpaired_figures f ON f.cell_id = c.id WHERE run_id = ?
      ORDER BY seconds NULLS LAST, f.id LIMIT 1000)sql");
  return tables.take();
}

// A replicate's samples are one text, such as "a8120 b8003 b8011! a8125", in its comparison's
// `unit` and in the order of time, which is that of the table's key. "!" marks a spoiled one.
PageTables sample_rows(Database& database, int64_t run, bool confirmation_only) {
  TableReader tables(database, {run});
  const std::string comparisons = fmt::format(R"sql(
      SELECT *, coalesce(seconds_a, (SELECT seconds FROM raw_samples WHERE comparison_id = m.id))
                / 1e6 AS unit
      FROM comparisons m WHERE run_id = ?1 AND {})sql",
                                              confirmation_only ? kConfirmation : "TRUE");
  tables.add("comparisons", "id,purpose,title,site,name_a,name_b,unit",
             comparisons + " ORDER BY id");
  tables.add("replicates", "comparison_id,samples", R"sql(
      SELECT comparison_id,
        (SELECT group_concat(arm || CAST(seconds / unit AS INTEGER) || iif(spoiled IS NULL, '', '!'),
                             ' ')
         FROM samples WHERE replicate_id = r.id) AS samples
      FROM ()sql" + comparisons + ") m JOIN replicates r ON comparison_id = m.id ORDER BY r.id");
  return tables.take();
}

std::vector<ListedRun> all_runs(Database& database) {
  return select<ListedRun>(database, "SELECT id, kind FROM runs ORDER BY id");
}

std::vector<int64_t> killed_runs(Database& database) {
  std::vector<int64_t> killed;
  for (const RunRow& run :
       select<RunRow>(database, "SELECT id AS run, * FROM runs WHERE state = 'running'")) {
    if (true_state(run.state, run.host, run.uid) != RunState::kRunning) killed.push_back(run.run);
  }
  return killed;
}

std::set<int64_t> newest_tunes(Database& database, int64_t count) {
  const std::vector<int64_t> runs = select<int64_t>(database, R"sql(
      SELECT run_id FROM (
        SELECT run_id, row_number() OVER (
                 PARTITION BY device, model, phase, batch, context, sampling, extra
                 ORDER BY started DESC, r.id DESC) AS age
        FROM cells JOIN runs r ON r.id = run_id WHERE kind = 'tune')
      WHERE age <= ?)sql",
                                                    {count});
  return {runs.begin(), runs.end()};
}

std::vector<TunedSpeed> tuned_speeds(Database& database) {
  return select<TunedSpeed>(database, with_series(
                                          R"sql(
      SELECT series, n.run_id, coalesce(tokens_per_second, 1 / seconds_b) AS speed
      FROM tunes n JOIN tunings t USING (cell_id) LEFT JOIN comparisons m ON m.id = t.comparison_id
      WHERE speed > 0 ORDER BY place)sql"));
}

std::string current_minute(Database& database) {
  return select<std::string>(database, "SELECT strftime('%Y-%m-%dT%H:%MZ')").at(0);
}

}  // namespace abba::results
