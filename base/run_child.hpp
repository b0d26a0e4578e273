#pragma once

#include <limits>

#include "base/child_process.hpp"

namespace abba::base {

// What becomes of the processes that a program leaves behind.
enum class Descendants {
  kKillGroup,  // Those in its process group are killed.
  kKillAll,    // So are those that left the group. No other thread may start a process meanwhile.
  kAwaitAll,   // As kKillAll, but after a success they first get a moment to end by themselves.
};

struct RunOptions {
  Surroundings surroundings;
  std::string input;
  double timeout = std::numeric_limits<double>::infinity();  // In seconds.
  size_t most_bytes = std::numeric_limits<size_t>::max();    // Of the text that is kept.
  // A stream that has a handler goes to it as it comes, and is not kept.
  ChildProcess::LineHandler on_output_line, on_error_line;
  Descendants descendants = Descendants::kKillGroup;
};

struct RunResult {
  enum class Ending { kExited, kTimedOut, kPrintedTooMuch };

  Ending ending = Ending::kExited;
  int exit_status = -1;  // If it exited: as a shell reports it, 128 + n for signal n.
  std::string output, errors;
  double seconds = 0;                   // From its start to its exit.
  std::optional<std::string> survivor;  // The name of a descendant that was awaited in vain.

  bool succeeded() const { return ending == Ending::kExited && exit_status == 0; }
};

// Runs a program to its end. Throws std::invalid_argument if it cannot be started, and Interrupted.
RunResult run_child(const std::vector<std::string>& arguments, const RunOptions& options = {});

// Several lines as one, for a message.
std::string join_lines(std::string text, std::string_view separator);

}  // namespace abba::base
