#pragma once

#include "tuner/jobs/nightly/task.hpp"

namespace abba::tuner {

// Runs the tasks of the night `run` on this machine, one at a time on each processor, and concludes
// their cells. Each gets an even share of the time that is left until `end`.
void run_locally(const Host& host, const std::string& database, int64_t run,
                 const std::vector<Task>& tasks, const std::vector<Processor>& processors,
                 double end);

}  // namespace abba::tuner
