#pragma once

#include "results/store/cell_log.hpp"
#include "tuner/jobs/tune.hpp"

namespace abba::tuner {

struct TunePlans {
  std::string baseline_name;
  Plan baseline;
  std::optional<Plan> start;
};

// The plans of --baseline and --start. The worker's former default takes the place of its default
// if the pins, the start or the last tune are in that class (docs/dispatch.md).
TunePlans settle_baseline(const TuneRequest& request, RestartableWorker& worker,
                          results::CellLog& cell, const Plan& baseline,
                          const std::optional<ResolvedPlan>& start);

}  // namespace abba::tuner
