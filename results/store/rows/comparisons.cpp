#include "results/store/rows/comparisons.hpp"

#include <algorithm>

#include "results/store/select.hpp"

namespace abba::results {

std::vector<ComparisonRow> named_plan_comparisons(Database& database, int64_t run) {
  return select<ComparisonRow>(database, R"sql(
      SELECT id AS comparison, name_a AS a, name_b AS b, * FROM comparisons
      WHERE run_id = ?1 AND purpose = 'named-plan' AND plan_b = coalesce(
        (SELECT c.plan_b FROM tunings t JOIN comparisons c ON c.id = t.comparison_id
         WHERE c.run_id = ?1), plan_b)
      ORDER BY id)sql",
                               {run});
}

std::optional<RunTotals> totals_of(Database& database, int64_t comparison) {
  const auto totals = select<RunTotals>(database, R"sql(
      SELECT count(*) / 2 AS runs,
             sum(seconds) FILTER (WHERE arm = 'a') / sum(seconds) FILTER (WHERE arm = 'b') AS speedup,
             min(seconds) FILTER (WHERE arm = 'a' AND share >= 0.99) AS p99_seconds_a,
             min(seconds) FILTER (WHERE arm = 'b' AND share >= 0.99) AS p99_seconds_b
      FROM (SELECT arm, seconds, cume_dist() OVER (PARTITION BY arm ORDER BY seconds) AS share
            FROM replicates r JOIN samples s ON s.replicate_id = r.id
            WHERE comparison_id = ? AND log_speedup IS NOT NULL AND spoiled IS NULL))sql",
                                        {comparison})
                          .at(0);
  return totals.runs > 0 ? std::optional(totals) : std::nullopt;
}

std::vector<ComparedCellRow> compared_cells(Database& database, int64_t run) {
  std::vector<ComparedCellRow> cells;
  database.for_each_row(R"sql(
      SELECT m.id AS comparison, name_a AS a, name_b AS b, verdict, speedup, low, high, threshold,
             replicates, seconds_a, seconds_b, measuring_seconds, bit_exact, same_tokens, fault,
             message, pa.variants AS plan_a, pb.variants AS plan_b, a.environment AS environment_a,
             b.environment AS environment_b, a.seeded, a.extra, a.model, a.phase, a.batch,
             a.context, a.sampling
      FROM comparisons m JOIN plans pa ON pa.id = m.plan_a JOIN cells a ON a.id = pa.cell_id
      JOIN plans pb ON pb.id = m.plan_b JOIN cells b ON b.id = pb.cell_id
      WHERE m.run_id = ? AND purpose = 'compare' ORDER BY m.id)sql",
                        {run}, [&](const Json& row) {
                          read_row(row, cells.emplace_back());
                          cells.back().cell = cell_in_row(row).value_or(sdk::Cell());
                        });
  for (ComparedCellRow& cell : cells) {
    cell.command_takes = command_takes(cell.environment_a);
    cell.figure_a = stated_figure(cell.seconds_a, cell.environment_a);
    cell.figure_b = stated_figure(cell.seconds_b, cell.environment_b);
    cell.totals = totals_of(database, cell.comparison);
    cell.notes = select<Note>(
        database, "SELECT kind, text FROM comparison_notes WHERE comparison_id = ? ORDER BY id",
        {cell.comparison});
    cell.sites = select<SiteChange>(
        database, "SELECT * FROM site_changes WHERE comparison_id = ? ORDER BY id",
        {cell.comparison});
  }
  return cells;
}

std::vector<SkippedCell> skipped_cells(Database& database, int64_t run) {
  return select<SkippedCell>(
      database, "SELECT cell, why FROM skipped_cells WHERE run_id = ? ORDER BY id", {run});
}

WorstComparison worst_comparison(Database& database, int64_t run) {
  return select<WorstComparison>(database, R"sql(
      SELECT w.comparison_id, w.verdict, e.bit_exact
      FROM worst_comparisons w LEFT JOIN comparisons e ON e.id = w.least_exact_id
      WHERE w.run_id = ?)sql",
                                 {run})
      .at(0);
}

CalibrationReport read_calibration_report(Database& database, int64_t run, int64_t cell) {
  auto report = select_first<CalibrationReport>(
                    database, "SELECT * FROM calibrations WHERE cell_id = ?", {cell})
                    .value_or(CalibrationReport());
  report.comparisons = select<ComparisonRow>(database, R"sql(
      SELECT id AS comparison, name_a AS a, name_b AS b, * FROM comparisons
      WHERE run_id = ? AND purpose = 'calibration' ORDER BY id)sql",
                                             {run});
  report.false_verdicts = std::ranges::count_if(report.comparisons, [](const ComparisonRow& row) {
    return row.verdict == Status::kFaster || row.verdict == Status::kSlower;
  });
  return report;
}

}  // namespace abba::results
