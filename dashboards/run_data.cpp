#include "dashboards/data.hpp"
#include "results/reports/json.hpp"
#include "results/reports/run_report.hpp"

namespace abba::dashboards {
namespace {

using results::json_of;
using results::RunKind;

Json comparison_of(results::Database& database, int64_t run) {
  Json report = json_of(results::read_compare_report(database, run));
  report["run"] = run;
  for (Json& cell : report["cells"]) {
    for (const char* unshown : {"plan_a", "plan_b"}) cell.erase(unshown);
  }
  return report;
}

}  // namespace

DataScript run_data(results::Database& database, const results::ListedRun& run,
                    bool search_samples) {
  DataScript script;
  script.add(results::head_rows(database, run.id));
  // A whole report is more than a page shows, and too much for the runs that each night adds.
  switch (run.kind) {
    case RunKind::kTune:
      script.add(results::tune_rows(database, run.id));
      if (const results::CellRow cell = results::first_cell(database, run.id);
          cell.cell && results::figure_of(*cell.cell)) {
        script.add("figures", json_of(results::tuned_figures(database, cell.id)));
        script.add("command", json_of(results::chosen_command(database, cell.id)));
      }
      script.add("step",
                 json_of(results::read_step(database, results::first_cell(database, run.id))));
      script.add(
          "arithmetic",
          json_of(
              results::read_arithmetic(database, results::first_cell(database, run.id).id).run));
      break;
    case RunKind::kCompare: script.add("report", comparison_of(database, run.id)); break;
    case RunKind::kImport: script.add(results::import_rows(database, run.id)); break;
    case RunKind::kNightly: break;  // The summary holds it.
    default: script.add("report", json_of(results::read_run(database, run.id)));
  }
  script.add(results::sample_rows(database, run.id, run.kind == RunKind::kTune && !search_samples));
  return script;
}

}  // namespace abba::dashboards
