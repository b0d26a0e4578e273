#pragma once

#include "results/store/run_log.hpp"
#include "tuner/space/plans.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

// Resolves a plan that the user named, and runs it once: its faults end the job before anything is
// recorded.
ResolvedPlan resolve_and_run(RestartableWorker& worker, const std::string& name_or_file);
inline Plan runnable_plan(RestartableWorker& worker, const std::string& name_or_file) {
  return resolve_and_run(worker, name_or_file).plan;
}

// Runs `body`, and records how the run ended and how long it took since `started`.
void record_run(Host& host, results::RunLog& log, double started,
                const std::function<void()>& body);

}  // namespace abba::tuner
