#pragma once

// What `abba export` writes of each kind of run.

#include "results/store/database.hpp"
#include "results/store/figure.hpp"
#include "results/store/stated_figure.hpp"

namespace abba::results {

// One shape for every kind of run.
struct ExportedFigure : Figure {
  std::string model, device;
  bool paired = false;
  std::optional<Status> status;
  std::string against;
  std::optional<Speedup> speedup;
  std::optional<bool> bit_exact;
  std::optional<StatedFigure> figure;  // The median of a command's.

  ABBA_FIELDS(name, parameters, seconds, samples, metrics, failure, measured, model, device, paired,
              status, against, speedup, bit_exact, figure)
};

// A figure whose samples are those of one side of a comparison.
struct PairedFigure : ExportedFigure {
  std::optional<int64_t> comparison;
  std::string arm;      // "a" or "b".
  bool is_time = true;  // A command's bare figure only stands in for one.
  std::optional<Status> fault;
  std::string why;
  sdk::Environment environment;
  bool is_weighted = false;

  ABBA_MORE_FIELDS(ExportedFigure, comparison, arm, is_time, fault, why, environment, is_weighted)
};

struct TrialFigure : PairedFigure {
  std::string site;

  ABBA_MORE_FIELDS(PairedFigure, site)
};

// A variant that never raced alone has the samples of the plan's confirmation, if it is in the
// plan.
std::vector<TrialFigure> trial_figures(Database& database, int64_t run);
// Both sides of every comparison. Only B has a verdict.
std::vector<PairedFigure> side_figures(Database& database, int64_t run);
// With their repetitions as samples, and no summary of those.
std::vector<ExportedFigure> benchmark_figures(Database& database, int64_t run);
// One at a time, since there may be a million.
using FigureVisitor = std::function<void(const ExportedFigure&)>;
void for_each_imported_figure(Database& database, int64_t run, const FigureVisitor& visit);

struct SampleRow {
  double seconds = 0;
  Metrics metrics;
  std::string started;  // Its replicate.

  ABBA_FIELDS(seconds, metrics, started)
};

// In the order of time.
std::vector<SampleRow> unspoiled_samples(Database& database, const PairedFigure& figure);

}  // namespace abba::results
