#pragma once

#include <functional>
#include <memory>
#include <set>

#include "sdk/worker.hpp"

namespace abba::tuner {

struct Timeouts {
  double run = 30;     // Verifying and profiling get four times this.
  double setup = 600;  // Start-up, prepare, decode and check.
};

// Starts a worker program. An error reply is thrown as an sdk::Failure, and a death, a hang or a
// malformed reply as a Fault. The engine's log goes to `on_log_line`, if that is set.
std::unique_ptr<sdk::Worker> start_process_worker(
    const std::vector<std::string>& arguments, const Timeouts& timeouts,
    std::function<void(const std::string&)> on_log_line);

// Gives a record that has only `sites` its joined name, and one that has only a name that joins
// `known` sites with '+' its list.
void complete_sites(sdk::KernelProfile& kernel, const std::set<std::string>& known);

}  // namespace abba::tuner
