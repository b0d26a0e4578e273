#include "results/store/rows/night.hpp"

#include "results/store/command_tunes.hpp"
#include "results/store/rows/runs.hpp"
#include "results/store/select.hpp"

namespace abba::results {

NightReport read_night_report(Database& database, int64_t run) {
  NightReport report{night_head(database, run)};
  report.cells = select<NightCellRow>(database, R"sql(
      SELECT n.position, n.cell, n.gpu, n.state, n.error, n.tune_run_id AS tune,
             n.last_tune_run_id AS last_tune, c.model AS workload, c.device, c.seeded, t.speedup,
             t.low, t.high, t.bits, t.tokens_per_second, t.roofline_fraction, t.ending
      FROM night_cells n LEFT JOIN cells c ON c.run_id = n.tune_run_id
      LEFT JOIN tunings t ON t.cell_id = c.id WHERE n.run_id = ? ORDER BY n.position)sql",
                                      {run});
  for (NightCellRow& cell : report.cells) {
    if (cell.ending && cell.tune) cell.plan = tuned_plan(database, *cell.tune);
    if (cell.tune) {
      cell.command_takes =
          command_takes(first_cell(database, *cell.tune).environment.value_or(sdk::Environment()));
      cell.figure = figure_of_tune(database, *cell.tune);
    }
    cell.comparisons = select<NightComparisonRow>(database, R"sql(
        SELECT k.against, m.run_id AS run, k.from_commit, k.to_commit, m.verdict, m.speedup, m.low,
               m.high, m.bit_exact, m.same_tokens, k.missing
        FROM night_cells n JOIN night_comparisons k ON k.night_cell_id = n.id
        LEFT JOIN comparisons m ON m.id = k.comparison_id
        WHERE n.run_id = ? AND n.position = ? ORDER BY k.against)sql",
                                                  {run, cell.position});
  }
  report.findings = select<FindingRow>(database, R"sql(
      SELECT n.position, n.cell, f.kind, f.against, f.from_commit, f.to_commit, m.run_id AS run,
             m.speedup, m.low, m.high, f.site, f.was, f.now, f.fails, f.message, m.replicates
      FROM night_cells n JOIN findings f ON f.night_cell_id = n.id
      LEFT JOIN comparisons m ON m.id = f.comparison_id
      WHERE n.run_id = ? ORDER BY f.fails DESC, n.position, f.rowid)sql",
                                       {run});
  return report;
}

std::optional<double> worker_seconds_of_night(Database& database, const std::string& uid) {
  return select<std::optional<double>>(
             database,
             "SELECT sum(worker_seconds) FROM runs WHERE json_extract(settings, '$.night') = ?",
             {uid})
      .at(0);
}

}  // namespace abba::results
