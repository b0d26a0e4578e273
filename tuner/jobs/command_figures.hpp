#pragma once

// Which of a plain command's figures a job takes (docs/your-commands.md). Refusals are
// std::invalid_argument.

#include "tuner/jobs/compare.hpp"
#include "tuner/workers/command_worker.hpp"

namespace abba::tuner {

// Those that `wanted` names, or without any name all of them.
std::vector<CommandCell> wanted_cells(const std::vector<std::string>& wanted,
                                      std::vector<CommandCell> cells);

// Makes the commands the sides of `request`, with a cell for each wanted figure of A. One that a
// side lacks or could not give stays, so that the gate does not pass without it. Notes say what
// else differs between the sides.
void compare_commands(const CommandWorkers& a, const CommandWorkers& b,
                      const std::vector<std::string>& wanted, SharedRuns& shared_runs,
                      CompareRequest& request);

}  // namespace abba::tuner
