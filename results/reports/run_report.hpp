#pragma once

// Everything about one run but its raw samples. Jobs return it, and `abba show` reads the same.

#include <variant>

#include "results/reports/comparison_report.hpp"
#include "results/reports/profile_report.hpp"
#include "results/store/imports.hpp"
#include "results/store/rows/bisection.hpp"
#include "results/store/rows/night.hpp"
#include "results/store/rows/tunes.hpp"

namespace abba::results {

struct TuneReport : TuneRows {
  std::optional<StepProfile> step;  // Of the plan that it chose.

  ABBA_MORE_FIELDS(TuneRows, step)
};

// Of a kind that only a later abba knows.
struct UnknownReport {};

struct RunReport : RunRow {
  CellRow subject;  // Its first cell; in a comparison, the worst.
  Sampling sampling;
  std::variant<UnknownReport, TuneReport, CompareReport, CalibrationReport, ProfileReport,
               NightReport, ImportReport, VerifyReport, BenchReport, BisectionReport>
      details;
};

// By default, the newest run. Throws std::invalid_argument if there is no such run.
RunReport read_run(Database& database, std::optional<int64_t> run,
                   ImportedFigures figures = ImportedFigures::kRead);

// As the commands print them with --json (docs/commands.md).
Json json_of(const RunReport& report);
Json json_of(const std::vector<RunSummary>& runs);

}  // namespace abba::results
