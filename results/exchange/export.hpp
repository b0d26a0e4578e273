#pragma once

// A run as other programs read it (docs/your-commands.md). Refusals are std::invalid_argument.

#include "results/reports/run_report.hpp"
#include "results/store/rows/figures.hpp"

namespace abba::results {

struct ExportedRun {
  RunReport report;
  std::function<void(const FigureVisitor&)> for_each_figure;  // May be called more than once.
};

// By default, the newest run. The database must outlive it.
ExportedRun exported_run(Database& database, std::optional<int64_t> run);

// Each hands over its text in pieces, and returns the number of figures. T4 and CSV refuse a run
// that has none.
using TextSink = std::function<void(std::string_view)>;
size_t write_json(const ExportedRun& run, const TextSink& write);
size_t write_t4(const ExportedRun& run, const TextSink& write);
size_t write_csv(const ExportedRun& run, const TextSink& write);

// Quoted, and behind an apostrophe if a spreadsheet would take it for a formula.
std::string csv_text(std::string_view text);

}  // namespace abba::results
