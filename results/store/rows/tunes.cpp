#include "results/store/rows/tunes.hpp"

#include "results/store/night_log.hpp"
#include "results/store/select.hpp"

namespace abba::results {

TuneRows read_tune_rows(Database& database, int64_t run, int64_t cell) {
  auto report = select_first<TuneRows>(database, "SELECT * FROM tunings WHERE cell_id = ?", {cell})
                    .value_or(TuneRows());
  static_cast<FlopRate&>(report) = read_arithmetic(database, cell).run;
  if (report.ending) report.plan = tuned_plan(database, run);
  report.changes = select<ChangeRow>(database, R"sql(
      SELECT h.site, old.value AS was, h.variant AS now
      FROM tunings t JOIN comparisons m ON m.id = t.comparison_id JOIN plans p ON p.id = m.plan_a
      JOIN json_each(p.variants) old JOIN choices h ON h.cell_id = t.cell_id AND h.site = old.key
      JOIN sites s ON s.cell_id = t.cell_id AND s.site = h.site
      WHERE t.cell_id = ? AND old.value != h.variant ORDER BY s.position)sql",
                                     {cell});
  report.trials = select<TrialRow>(database, R"sql(
      SELECT t.* FROM trial_results t JOIN sites s USING (cell_id, site)
      JOIN variants v USING (cell_id, site, variant)
      WHERE t.cell_id = ? ORDER BY s.position, v.position)sql",
                                   {cell});
  report.class_winners = select<ClassWinnerRow>(database, R"sql(
      SELECT w.* FROM class_winners w JOIN sites s USING (cell_id, site)
      WHERE w.cell_id = ? ORDER BY s.position, numerics)sql",
                                                {cell});
  report.questions = select<QuestionRow>(
      database, "SELECT * FROM question_results WHERE run_id = ? ORDER BY comparison_id", {run});
  report.named_plans = named_plan_comparisons(database, run);
  report.kernels = select<KernelRow>(database, R"sql(
      SELECT * FROM kernels
      WHERE cell_id = ?1 AND id IN (SELECT kernel_id FROM kernel_sites WHERE cell_id = ?1)
      ORDER BY site, variant, id)sql",
                                     {cell});
  const auto headline = select_first<int64_t>(database, R"sql(
      SELECT c.id FROM tunings t JOIN comparisons c ON c.id = t.comparison_id
      WHERE t.cell_id = ? AND c.plan_a != c.plan_b)sql",
                                              {cell});
  if (headline) report.totals = totals_of(database, *headline);
  report.notes = select<Note>(database, R"sql(
      SELECT kind, text FROM comparison_notes n JOIN comparisons c ON c.id = n.comparison_id
      WHERE c.run_id = ? GROUP BY kind, text ORDER BY min(n.id))sql",
                              {run});
  report.speed_range = select_first<SpeedRange>(database, R"sql(
      SELECT min(tokens_b / seconds_b) AS slowest, max(tokens_b / seconds_b) AS fastest,
             count(*) AS replicates
      FROM tunings JOIN replicates USING (comparison_id)
      WHERE cell_id = ? AND tokens_b IS NOT NULL GROUP BY cell_id)sql",
                                                {cell});
  report.figure = figure_of_tune(database, run);
  report.command = chosen_command(database, cell);
  report.tuned_figures = tuned_figures(database, cell);
  report.best_so_far = best_so_far(database, cell);
  return report;
}

}  // namespace abba::results
