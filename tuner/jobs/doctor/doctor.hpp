#pragma once

#include "tuner/jobs/doctor/finding.hpp"
#include "tuner/workers/process_worker.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

struct DoctorRequest {
  std::vector<std::string> command;
  std::string device_hint;
  sdk::Cell cell;
  Timeouts timeouts;
  int64_t most_variants = 0;  // Besides the defaults.
  std::function<void(const std::string&)> on_log_line;
};

// Checks a worker against the protocol, and stops at a failure that the rest would only repeat.
Findings check_worker(Host& host, const DoctorRequest& request);

}  // namespace abba::tuner
