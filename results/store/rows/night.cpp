#include "results/reports/night_report.hpp"

#include "results/reports/run_report.hpp"
#include "results/store/night_log.hpp"

namespace abba::results {

void add_night(Database& database, Json& report) {
  const Json run = report["run"];
  report.update(database
                    .query(R"sql(
      SELECT name, executor, git_commit AS "commit", reference, reference_commit,
             (SELECT sum(worker_seconds) FROM runs WHERE json_extract(settings, '$.night') = ?2)
               AS worker_seconds
      FROM (SELECT ?1 AS run_id) LEFT JOIN nights USING (run_id))sql",
                           {run, report["uid"]})
                    .at(0));
  report["cells"] = database.query(R"sql(
      SELECT n.id, n.position, n.cell, n.gpu, n.state, n.error, n.tune_run_id AS tune,
             n.last_tune_run_id AS last_tune, c.model AS workload, c.device, c.seeded, t.speedup,
             t.low, t.high, t.bits, t.tokens_per_second, t.roofline_fraction, t.ending
      FROM night_cells n LEFT JOIN cells c ON c.run_id = n.tune_run_id
      LEFT JOIN tunings t ON t.cell_id = c.id WHERE n.run_id = ? ORDER BY n.position)sql",
                                   {run});
  for (Json& cell : report["cells"]) {
    nest_speedup(cell);
    cell["plan"] = cell["ending"].is_null() ? Json() : Json(tuned_plan(database, cell["tune"]));
    cell["comparisons"] = database.query(R"sql(
        SELECT k.against, m.run_id AS run, k.from_commit, k.to_commit, m.verdict, m.speedup, m.low,
               m.high, m.bit_exact, m.same_tokens, k.missing
        FROM night_comparisons k LEFT JOIN comparisons m ON m.id = k.comparison_id
        WHERE k.night_cell_id = ? ORDER BY k.against)sql",
                                         {cell["id"]});
    for (Json& comparison : cell["comparisons"]) nest_speedup(comparison);
    cell.erase("id");
  }
  report["findings"] = database.query(R"sql(
      SELECT n.position, n.cell, f.kind, f.against, f.from_commit, f.to_commit, m.run_id AS run,
             m.speedup, m.low, m.high, f.site, f.was, f.now, f.fails, f.message
      FROM night_cells n JOIN findings f ON f.night_cell_id = n.id
      LEFT JOIN comparisons m ON m.id = f.comparison_id
      WHERE n.run_id = ? ORDER BY f.fails DESC, n.position, f.rowid)sql",
                                      {run});
  for (Json& finding : report["findings"]) nest_speedup(finding);
}

}  // namespace abba::results
