#pragma once

#include "results/store/database.hpp"
#include "tuner/search/strategy.hpp"
#include "tuner/space/plans.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

struct TuneRequest {
  WorkerSource worker;
  sdk::Cell cell;
  std::string baseline = "default";
  std::string start;  // Empty: the stored choices, or with `fresh` the baseline.
  bool fresh = false;
  std::vector<std::string> sites;  // Empty: all.
  Plan pins;
  results::BitsPolicy bits = results::BitsPolicy::kKeep;
  std::optional<double> budget;  // Seconds.
  std::optional<int64_t> max_variants;
  double threshold = 0.002;
  double patience = 30;  // For spoiled blocks, in seconds.
  uint64_t seed = 0;
  StrategyFactory strategy = exhaustive_strategy;
  sdk::Json settings;             // Recorded as given, for whoever resumes the run.
  std::optional<int64_t> resume;  // An unfinished run of the same request.
  bool may_start_anew = false;    // If the worker has changed since that run.
};

// Finds, confirms and records the best plan (docs/method.md). Returns the run's id.
int64_t tune(Host& host, results::Database& database, const TuneRequest& request);

}  // namespace abba::tuner
