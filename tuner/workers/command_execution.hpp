#pragma once

#include "base/run_child.hpp"
#include "tuner/workers/command_reading.hpp"

namespace abba::tuner {

inline constexpr size_t kMostOutputBytes = size_t{64} << 20;

struct Execution {
  // A build may start a server, such as a compiler cache's. A timed run may not, since that would
  // disturb the next.
  enum class Role { kRun, kBuild };

  Role role = Role::kRun;
  std::vector<std::string> arguments;
  base::Surroundings surroundings;
  double timeout = 30;
  base::ChildProcess::LineHandler on_log_line;  // Gets both streams after the end, if it is set.
  // Names a new file in BENCHMARK_OUT, unless that is set. A benchmark's own log cannot get into
  // it.
  bool offers_results_file = false;
};

// Runs a program to its end, with no input, and then ends all that it started, even in other
// sessions. Throws a Fault if it fails, hangs, floods its output or leaves processes behind. No
// other thread may start a process meanwhile.
CommandOutput execute(const Execution& execution);

// As in "; it last said: ...", or that it printed nothing.
std::string last_words(const CommandOutput& output);

}  // namespace abba::tuner
