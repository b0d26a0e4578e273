#include "cli/print/run.hpp"

#include <fmt/format.h>

#include "cli/print/comparison.hpp"
#include "cli/print/text.hpp"
#include "results/reports/run_report.hpp"
#include "results/store/records.hpp"

namespace abba::cli {
namespace {

void print_heading(const Json& report) {
  print_line(fmt::format("Run {}: {}, {}, started {}", text(report["run"]), text(report["kind"]),
                         text(report["state"]), text(report["started"])));
  const bool matrix = report.contains("cells") && report["cells"].size() > 1;
  if (const Json& cell = report["cell"]; cell.contains("figure") && !matrix) {
    print_line(text(cell["model"]));
  } else if (!cell.is_null() && !matrix) {
    print_line(fmt::format("{}{}: {}, batch {}, context {}, {}", text(cell["model"]),
                           report["seeded"] == true ? " (seeded random weights)" : "",
                           text(cell["phase"]), text(cell["batch"]), text(cell["context"]),
                           text(cell["sampling"])));
  }
  if (const Json& environment = report["environment"]; environment.contains("device")) {
    std::string line = text(environment["device"]);
    for (const char* key : {"driver", "compiler", "commit", "dirty"}) {
      if (environment.contains(key)) line += fmt::format(", {} {}", key, text(environment[key]));
    }
    print_line(line);
  }
  if (report["state"] == Json(results::RunState::kFailed)) print_line(text(report["error"]));
  print_line();
}

void print_calibration(const Json& report) {
  print_line(fmt::format("False verdicts: {} of {} A/A comparisons.",
                         text(report["false_verdicts"]), report["comparisons"].size()));
  if (report["resolutions"].is_null()) return;
  print_line(fmt::format("Noise: {} between runs, {} between replicates.",
                         percent(report["run_noise"], 3), percent(report["replicate_noise"], 3)));
  std::vector<Row> rows{{"to resolve", "replicates", "time"}};
  for (const Json& step : report["resolutions"]) {
    rows.push_back(
        {percent(step["change"], 2), text(step["replicates"]), duration(step["seconds"])});
  }
  print_table(rows);
}

void print_checks(const Json& checks) {
  std::vector<Row> rows{{"operation", "variant", "result", "tolerance used", "cases", "failure"}};
  int passed = 0;
  for (const Json& check : checks) {
    passed += check["passed"] == true ? 1 : 0;
    rows.push_back({text(check["operation"]), text(check["variant"]),
                    check["passed"] == true ? "passed" : "FAILED",
                    percent(check["tolerance_used"], 1), text(check["cases"]),
                    text(check["failure"])});
  }
  print_table(rows);
  print_line();
  print_line(fmt::format("{} of {} checks passed.", passed, checks.size()));
}

void print_benchmarks(const Json& benchmarks) {
  std::vector<Row> rows{{"benchmark", "time", "iterations", "counters", "error"}};
  for (const Json& benchmark : benchmarks) {
    std::string counters;
    for (const auto& [name, value] : benchmark["counters"].items()) {
      counters += fmt::format("{}={:.4g} ", name, value.get<double>());
    }
    rows.push_back({text(benchmark["name"]), duration(benchmark["seconds"]),
                    text(benchmark["iterations"]), counters, text(benchmark["error"])});
  }
  print_table(rows);
}

}  // namespace

void print_missing_counters(const Json& kernels) {
  for (const Json& kernel : kernels) {
    if (kernel["missing"].is_null()) continue;
    print_line("Achieved occupancy is missing: " + text(kernel["missing"]));
    return print_line();
  }
}

std::string throughput(const Json& report) {
  const Json& fraction = report["roofline_fraction"];
  return number(report["tokens_per_second"], 1) + " tokens/s" +
         (fraction.is_null() ? "" : ", " + percent(fraction, 1) + " of the roofline");
}

Json print_run(const Arguments& arguments, results::Database& database,
               std::optional<int64_t> run) {
  Json report = results::report(database, run);
  if (arguments.flag("json")) {
    print_json(report);
    return report;
  }
  print_heading(report);
  switch (report["kind"].get<results::RunKind>()) {
    case results::RunKind::kUnknown: print_line("This abba does not know that kind of run."); break;
    case results::RunKind::kTune: print_tune(report); break;
    case results::RunKind::kCompare: print_compare(report); break;
    case results::RunKind::kCalibrate: print_calibration(report); break;
    case results::RunKind::kProfile: print_profile(report); break;
    case results::RunKind::kNightly: print_night(report); break;
    case results::RunKind::kImport: print_import(report); break;
    case results::RunKind::kVerify: print_checks(report["checks"]); break;
    case results::RunKind::kBench: print_benchmarks(report["benchmarks"]); break;
  }
  if (report["blocks"] > 0) {
    print_line(fmt::format("{} blocks, {} spoiled; {} in all, {} of it in the worker.",
                           text(report["blocks"]), text(report["spoiled_blocks"]),
                           duration(report["seconds"]), duration(report["worker_seconds"])));
  }
  return report;
}

}  // namespace abba::cli
