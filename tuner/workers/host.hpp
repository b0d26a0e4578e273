#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/host_lock.hpp"

namespace abba::tuner {

// After this, SIGINT, SIGTERM and SIGHUP make the next check_interrupt() throw Interrupted.
void catch_interrupts();
void check_interrupt();

double steady_seconds();
void sleep_seconds(double seconds);

// What a job needs of its surroundings. Tests replace the clock.
class Host {
 public:
  std::function<double()> now = steady_seconds;
  std::function<void(const std::string&)> say = [](const std::string&) {};
  double worker_seconds = 0;  // Spent so far in workers, their start-up included.
  std::function<void(double)> sleep = sleep_seconds;

  // Waits until no other run on this machine holds `device`, and holds it until this host ends.
  // Calls `before_waiting` if there is a wait. An empty name needs no turn.
  void take_turn(
      const std::string& device, const std::function<void()>& before_waiting = [] {});

 private:
  std::map<std::string, results::HostLock> turns_;
};

}  // namespace abba::tuner
