#include "tuner/jobs/nightly/program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/child_process.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {

Words output_of(const Words& command) {
  constexpr double kPatience = 300;
  Words lines, errors;
  try {
    ChildProcess child(command, [&](const std::string& line) { errors.push_back(line); });
    child.close_input();
    const double deadline = steady_seconds() + kPatience;
    while (auto line = child.read_line(deadline)) lines.push_back(std::move(*line));
    if (child.exit_status() == 0) return lines;
    throw ProgramFailed(fmt::format(
        "{} {}: {:.500}", command.front(), child.exit_status() ? child.describe_exit() : "hung",
        fmt::to_string(fmt::join(errors.empty() ? lines : errors, " "))));
  } catch (const std::invalid_argument& missing) {
    throw ProgramFailed(missing.what());
  }
}

}  // namespace abba::tuner
