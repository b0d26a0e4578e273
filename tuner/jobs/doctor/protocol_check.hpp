#pragma once

#include "tuner/jobs/doctor/finding.hpp"
#include "tuner/workers/process_worker.hpp"

namespace abba::tuner {

// Finds the mistakes that would leave a tune waiting for a reply. It sends a few requests and
// closes the worker's input, which makes even a worker that never flushes show its replies.
// Returns the reply to `describe`, or null after a failure.
sdk::Json check_protocol(const std::vector<std::string>& command, const sdk::Cell& cell,
                         const Timeouts& timeouts,
                         const std::function<void(const std::string&)>& on_log_line,
                         Findings& findings);

}  // namespace abba::tuner
