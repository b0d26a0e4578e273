#pragma once

#include "tuner/jobs/nightly/night.hpp"
#include "tuner/jobs/nightly/task.hpp"

namespace abba::tuner {

// Submits the tasks as a job array, waits, merges their databases and concludes their cells. Those
// that did not finish are submitted again, and resume. Any error or interrupt cancels the array.
void run_on_slurm(const Host& host, results::Database& database, results::NightLog& night,
                  const std::vector<Task>& tasks, const NightRequest& request, double budget);

}  // namespace abba::tuner
