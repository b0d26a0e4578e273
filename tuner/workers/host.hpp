#pragma once

#include <functional>
#include <map>
#include <optional>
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
  // For lines that most people do not want, such as the result of each race.
  std::function<void(const std::string&)> detail = [](const std::string&) {};
  // What a job is doing, and the share of its time that it guesses to have passed. An empty text
  // ends a run.
  std::function<void(const std::string&, double)> progress = [](const std::string&, double) {};

  // Waits until no other run on this machine holds `device`, and holds it until this host ends.
  // Calls `before_waiting` if there is a wait. An empty name needs no turn.
  void take_turn(
      const std::string& device, const std::function<void()>& before_waiting = [] {});

 private:
  std::map<std::string, base::FileLock> turns_;
};

// While it lives, the progress that is reported is that of a part of the whole. A part that has a
// budget is at least as far as that is spent.
class ProgressPart {
 public:
  ProgressPart(Host& host, double from, double to, std::optional<double> budget = {});
  // One of `count` equal parts.
  static ProgressPart nth(Host& host, size_t index, size_t count) {
    return {host, static_cast<double>(index) / static_cast<double>(count),
            static_cast<double>(index + 1) / static_cast<double>(count)};
  }
  ProgressPart(const ProgressPart&) = delete;
  ProgressPart& operator=(const ProgressPart&) = delete;
  ~ProgressPart() { host_.progress = std::move(of_whole_); }

 private:
  Host& host_;
  decltype(Host::progress) of_whole_;
};

}  // namespace abba::tuner
