#pragma once

// A run as other programs read it (docs/your-commands.md). Refusals are std::invalid_argument.

#include "results/reports/run_report.hpp"
#include "results/store/rows/figures.hpp"

namespace abba::results {

struct ExportedRun {
  RunReport report;
  std::vector<ExportedFigure> figures;
};

// By default, the newest run.
ExportedRun exported_run(Database& database, std::optional<int64_t> run);

Json json_of(const ExportedRun& run);
// Both refuse a run that has no figures.
std::string as_t4(const ExportedRun& run);
std::string as_csv(const ExportedRun& run);

// Quoted, and behind an apostrophe if a spreadsheet would take it for a formula.
std::string csv_text(std::string_view text);

}  // namespace abba::results
