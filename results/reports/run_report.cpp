#include "results/reports/run_report.hpp"

#include "results/reports/chosen_variants.hpp"
#include "results/reports/json.hpp"

namespace abba::results {

RunReport read_run(Database& database, std::optional<int64_t> id, ImportedFigures figures) {
  RunReport report{run_row(database, id)};
  const int64_t run = report.run;
  report.subject = first_cell(database, run);
  report.sampling = read_sampling(database, run);
  const int64_t cell = report.subject.id;
  auto& details = report.details;
  switch (report.known_kind()) {
    case RunKind::kUnknown: break;
    case RunKind::kTune:
      details =
          TuneReport{read_tune_rows(database, run, cell), read_step(database, report.subject)};
      restate_against_chosen(std::get<TuneReport>(details).trials);
      break;
    case RunKind::kCalibrate: details = read_calibration_report(database, run, cell); break;
    case RunKind::kProfile: details = read_profile_report(database, report, report.subject); break;
    case RunKind::kImport: details = read_import_report(database, cell, figures); break;
    case RunKind::kVerify: details = read_verify_report(database, cell); break;
    case RunKind::kBench: details = read_bench_report(database, cell); break;
    case RunKind::kBisect: details = read_bisection_report(database, report); break;
    case RunKind::kCompare: {
      CompareReport compared = read_compare_report(database, run);
      if (compared.subject) static_cast<Subject&>(report.subject) = *compared.subject;
      details = std::move(compared);
      break;
    }
    case RunKind::kNightly:
      details = read_night_report(database, run);
      report.worker_seconds = worker_seconds_of_night(database, report.uid);
      break;
  }
  return report;
}

Json json_of(const RunReport& report) {
  Json json = json_of<RunRow>(report);
  json.update(json_of(report.subject));
  json.update(json_of(report.sampling));
  json["command_takes"] =
      json_of(command_takes(report.subject.environment.value_or(sdk::Environment())));
  std::visit(
      [&]<class Details>(const Details& details) {
        if constexpr (Record<Details>) json.update(json_of(details));
      },
      report.details);
  return json;
}

Json json_of(const std::vector<RunSummary>& runs) { return json_of<RunSummary>(runs); }

}  // namespace abba::results
