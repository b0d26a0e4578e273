#pragma once

#include "results/reports/run_report.hpp"
#include "tuner/measure/sampling_rules.hpp"
#include "tuner/search/figure_limit.hpp"
#include "tuner/search/strategy.hpp"
#include "tuner/space/plans.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

struct TuneRequest {
  WorkerSource worker;
  sdk::Cell cell;
  std::string baseline = "default";
  Plan last_baseline;  // That of the last tune, for a database that does not hold it.
  std::string start;   // Empty: the stored choices, or with `fresh` the baseline.
  bool fresh = false;
  std::vector<std::string> sites;  // Empty: all.
  Plan pins;
  results::BitsPolicy bits = results::BitsPolicy::kKeep;
  std::optional<double> budget;  // Seconds.
  std::optional<int64_t> max_variants;
  bool all_variants = false;  // Also search those that the worker has skipped by default.
  double threshold = 0.002;
  double patience = 30;  // For spoiled blocks, in seconds.
  SamplingRules sampling;
  uint64_t seed = 0;
  StrategyFactory strategy = exhaustive_strategy;
  sdk::Json settings;               // Recorded as given, for whoever resumes the run.
  std::optional<int64_t> resume;    // An unfinished run of the same request.
  bool may_start_anew = false;      // If the worker has changed since that run.
  std::vector<FigureLimit> limits;  // For a command, which then starts from the baseline.
  // It answers only whether the users' kernels help: at their sites unless `sites` are given, and
  // with a brief search of a large one unless `all_variants` is.
  bool of_users_kernels = false;
};

// Finds, confirms and records the best plan (docs/method.md).
results::RunReport tune(Host& host, results::Database& database, const TuneRequest& request);

// Tunes each figure of a command in a run of its own, and within one budget. They share
// the processes. A run's settings list the figures from its own on, so that resuming it finishes
// them all.
void tune_figures(Host& host, results::Database& database, TuneRequest request,
                  std::span<const sdk::Cell> cells,
                  const std::function<void(const results::RunReport&)>& on_tuned);

}  // namespace abba::tuner
