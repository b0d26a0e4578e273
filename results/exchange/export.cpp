#include "results/exchange/export.hpp"

#include <algorithm>

#include "results/exchange/benchmark_output.hpp"

namespace abba::results {
namespace {

using Figures = std::vector<ExportedFigure>;

bool is_failure(Status status) {
  return status == Status::kWrong || status == Status::kCrashed || status == Status::kTimedOut ||
         status == Status::kFailed || status == Status::kChangesBits;
}

// With the medians of its side's unspoiled runs.
ExportedFigure with_samples(Database& database, const PairedFigure& paired) {
  ExportedFigure figure = static_cast<const ExportedFigure&>(paired);
  if (paired.fault && is_failure(*paired.fault)) {
    figure.failure = name_of(*paired.fault) + ": " + paired.why;
  }
  std::vector<double> seconds;
  std::map<std::string, std::vector<double>> metrics;
  for (const SampleRow& sample : unspoiled_samples(database, paired)) {
    if (seconds.empty()) figure.measured = sample.started;
    seconds.push_back(sample.seconds);
    for (const auto& [name, value] : sample.metrics) metrics[name].push_back(value);
  }
  for (const auto& [name, values] : metrics) figure.metrics[name] = median_of(values);
  if (seconds.empty()) return figure;
  if (!paired.is_weighted) figure.figure = stated_figure(median_of(seconds), paired.environment);
  if (!paired.is_time) return figure;
  figure.seconds = median_of(seconds);
  figure.samples = seconds;
  return figure;
}

// Only then do a variant's own parameters say which it is.
bool are_of_one_space(const std::vector<TrialFigure>& trials) {
  const auto keys_of = [](const TrialFigure& trial) {
    std::vector<std::string> keys;
    for (const auto& item : trial.parameters.items()) keys.push_back(item.key());
    return keys;
  };
  std::set<Json> seen;
  return std::ranges::all_of(trials, [&](const TrialFigure& trial) {
    return trial.site == trials[0].site && trial.parameters.is_object() &&
           keys_of(trial) == keys_of(trials[0]) && seen.insert(trial.parameters).second;
  });
}

Figures trials_of(Database& database, int64_t run) {
  std::vector<TrialFigure> trials = trial_figures(database, run);
  const bool one_space = are_of_one_space(trials);
  Figures figures;
  for (TrialFigure& trial : trials) {
    if (!one_space) trial.parameters = {{"site", trial.site}, {"variant", trial.name}};
    figures.push_back(with_samples(database, trial));
  }
  return figures;
}

Figures sides_of(Database& database, int64_t run) {
  Figures figures;
  for (const PairedFigure& side : side_figures(database, run)) {
    figures.push_back(with_samples(database, side));
  }
  return figures;
}

Figures benchmarks_of(Database& database, int64_t run) {
  Figures figures = benchmark_figures(database, run);
  for (ExportedFigure& figure : figures) {
    if (!figure.samples.empty()) figure.seconds = median_of(figure.samples);
  }
  return figures;
}

Figures figures_in(Database& database, const RunRow& run) {
  switch (run.known_kind()) {
    case RunKind::kTune: return trials_of(database, run.run);
    case RunKind::kCompare:
    case RunKind::kCalibrate: return sides_of(database, run.run);
    case RunKind::kBench: return benchmarks_of(database, run.run);
    default: return {};
  }
}

}  // namespace

ExportedRun exported_run(Database& database, std::optional<int64_t> run) {
  ExportedRun exported{read_run(database, run, ImportedFigures::kLeftOut)};
  if (exported.report.known_kind() == RunKind::kImport) {
    exported.for_each_figure = [&database, id = exported.report.run](const FigureVisitor& visit) {
      for_each_imported_figure(database, id, visit);
    };
  } else {
    exported.for_each_figure =
        [figures = figures_in(database, exported.report)](const FigureVisitor& visit) {
          for (const ExportedFigure& figure : figures) visit(figure);
        };
  }
  return exported;
}

}  // namespace abba::results
