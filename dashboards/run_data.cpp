#include <fmt/format.h>

#include "dashboards/data.hpp"
#include "results/reports/comparison_report.hpp"
#include "results/reports/run_report.hpp"

namespace abba::dashboards {
namespace {

using results::RunKind;

void add_tune(DataScript& script) {
  script.add_rows("tunings", "bits_policy,baseline,bit_exact,ending,untried,restored,comparison_id",
                  "SELECT t.* FROM cells c JOIN tunings t ON t.cell_id = c.id WHERE run_id = ?");
  script.add_rows("sites", "site,operation,shape,default_variant,variant,pinned,idle", R"sql(
      SELECT * FROM cells c JOIN sites s ON s.cell_id = c.id LEFT JOIN choices USING (cell_id, site)
      WHERE run_id = ? ORDER BY position)sql");
  // Whole numbers here and below, since SQLite prints them much faster.
  script.add_rows(
      "trials",
      "site,variant,status,reason,against,comparison_id,speedup_ppm,low_ppm,high_ppm,bit_exact",
      R"sql(
      SELECT t.*, CAST(speedup * 1e6 + 0.5 AS INTEGER) AS speedup_ppm,
             CAST(low * 1e6 + 0.5 AS INTEGER) AS low_ppm,
             CAST(high * 1e6 + 0.5 AS INTEGER) AS high_ppm
      FROM cells c JOIN trials t ON t.cell_id = c.id WHERE run_id = ?)sql");
  script.add_rows("kernels", "site,variant,chain,nanoseconds,bytes,achieved_ppm,theoretical_ppm",
                  R"sql(
      SELECT s.site, s.variant, k.site AS chain,
             CAST(coalesce(launches, 1) * seconds * share * 1e9 AS INTEGER) AS nanoseconds,
             CAST(bytes * share AS INTEGER) AS bytes,
             CAST(achieved_occupancy * 1e6 AS INTEGER) AS achieved_ppm,
             CAST(theoretical_occupancy * 1e6 AS INTEGER) AS theoretical_ppm
      FROM cells c JOIN kernel_sites s ON s.cell_id = c.id JOIN kernels k ON k.id = s.kernel_id
      WHERE run_id = ?)sql");
  script.add_rows("class_winners", "site,numerics,variant,against,speedup,low,high",
                  "SELECT * FROM cells c JOIN class_winners ON cell_id = c.id WHERE run_id = ?");
  script.add_rows("finals",
                  "id,purpose,title,site,name_a,name_b,verdict,speedup,low,high,bit_exact,message",
                  R"sql(
      SELECT * FROM comparisons WHERE run_id = ?1 AND (purpose = 'question' OR purpose = 'named-plan'
        AND plan_b = coalesce((SELECT m.plan_b FROM cells c JOIN tunings t ON t.cell_id = c.id
                               JOIN comparisons m ON m.id = t.comparison_id WHERE c.run_id = ?1),
                              plan_b)))sql");
}

// A search space may have a million figures, and a page shows the fastest.
void add_figures(DataScript& script) {
  script.add_rows("imports", "file,format,total", R"sql(
      SELECT i.*, (SELECT count(*) FROM unpaired_figures WHERE cell_id = c.id) AS total
      FROM cells c JOIN imports i ON i.cell_id = c.id WHERE run_id = ?)sql");
  script.add_rows("figures", "name,parameters,seconds,metrics,failure", R"sql(
      SELECT f.* FROM cells c JOIN unpaired_figures f ON f.cell_id = c.id WHERE run_id = ?
      ORDER BY seconds NULLS LAST, f.id LIMIT 1000)sql");
}

void add_comparison(results::Database& database, int64_t run, DataScript& script) {
  Json report = {{"run", run}};
  results::add_compare(database, report);
  for (Json& cell : report["cells"]) {
    for (const char* unshown : {"plan_a", "plan_b"}) cell.erase(unshown);
  }
  script.add("report", report);
}

// A replicate's samples are one text, such as "a8120 b8003 b8011! a8125", in its comparison's
// `unit` and in the order of time, which is that of the table's key. "!" marks a spoiled one.
void add_samples(DataScript& script, std::string_view condition) {
  const std::string comparisons = fmt::format(
      "SELECT *, coalesce(seconds_a / 1e6, 1e-9) AS unit FROM comparisons WHERE run_id = ? AND {}",
      condition);
  script.add_rows("comparisons", "id,purpose,title,site,name_a,name_b,unit",
                  comparisons + " ORDER BY id");
  script.add_rows("replicates", "comparison_id,samples", R"sql(
      SELECT comparison_id,
        (SELECT group_concat(arm || CAST(seconds / unit AS INTEGER) || iif(spoiled IS NULL, '', '!'),
                             ' ')
         FROM samples WHERE replicate_id = r.id) AS samples
      FROM ()sql" + comparisons + ") m JOIN replicates r ON comparison_id = m.id ORDER BY r.id");
}

}  // namespace

DataScript run_data(results::Database& database, int64_t run, RunKind kind, bool search_samples) {
  DataScript script(database, {run});
  script.add_rows("heads", "finished,abba_version,settings,worker,environment,bandwidth", R"sql(
      SELECT finished, abba_version, settings, worker, environment, bandwidth
      FROM runs r LEFT JOIN cells c ON c.run_id = r.id WHERE r.id = ? ORDER BY c.id LIMIT 1)sql");
  // results::report() reads more than a page shows, too much for the runs that each night adds.
  switch (kind) {
    case RunKind::kTune: add_tune(script); break;
    case RunKind::kCompare: add_comparison(database, run, script); break;
    case RunKind::kImport: add_figures(script); break;
    case RunKind::kNightly: break;  // The summary holds it.
    default: script.add("report", results::report(database, run));
  }
  add_samples(script,
              kind == RunKind::kTune && !search_samples ? "purpose = 'confirmation'" : "TRUE");
  return script;
}

}  // namespace abba::dashboards
