#include "tuner/jobs/nightly/program.hpp"

#include <fmt/format.h>

#include "base/run_child.hpp"

namespace abba::tuner {

Words output_of(const Words& command) {
  constexpr double kPatience = 300;
  try {
    const base::RunResult result = base::run_child(command, {.timeout = kPatience});
    if (result.succeeded()) {
      Words lines;
      base::LineBuffer output{result.output};
      while (auto line = output.take_line(/*ended=*/true)) lines.push_back(std::move(*line));
      return lines;
    }
    const bool hung = result.ending == base::RunResult::Ending::kTimedOut;
    throw ProgramFailed(fmt::format(
        "{} {}: {:.500}", command.front(), hung ? "hung" : base::describe_exit(result.exit_status),
        base::join_lines(result.errors.empty() ? result.output : result.errors, " ")));
  } catch (const std::invalid_argument& missing) {
    throw ProgramFailed(missing.what());
  }
}

}  // namespace abba::tuner
