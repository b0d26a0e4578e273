#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/clock.hpp"
#include "base/file_lock.hpp"
#include "base/interrupts.hpp"

namespace abba::tuner {

using base::check_interrupt;
using base::Interrupted;
using base::steady_seconds;

// What a job needs of its surroundings. Tests replace the clock.
class Host {
 public:
  std::function<double()> now = steady_seconds;
  std::function<void(const std::string&)> say = [](const std::string&) {};
  double worker_seconds = 0;  // Spent so far in workers, their start-up included.
  std::function<void(double)> sleep = base::sleep_seconds;

  // Waits until no other run on this machine holds `device`, and holds it until this host ends.
  // Calls `before_waiting` if there is a wait. An empty name needs no turn.
  void take_turn(
      const std::string& device, const std::function<void()>& before_waiting = [] {});

 private:
  std::map<std::string, base::FileLock> turns_;
};

}  // namespace abba::tuner
