#include "results/store/rows/tunes.hpp"

#include "results/store/night_log.hpp"
#include "results/store/select.hpp"

namespace abba::results {

TuneRows read_tune_rows(Database& database, int64_t run, int64_t cell) {
  auto report = select_first<TuneRows>(database, "SELECT * FROM tunings WHERE cell_id = ?", {cell})
                    .value_or(TuneRows());
  if (report.ending) report.plan = tuned_plan(database, run);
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
  return report;
}

}  // namespace abba::results
