#pragma once

// The options by which one setting of a command is chosen for several figures.

#include "cli/options/command.hpp"
#include "tuner/search/figure_limit.hpp"
#include "tuner/workers/command_worker.hpp"

namespace abba::cli {

Options objective_options();  // --weight, --limit
bool has_objective(const Arguments& arguments);

struct Objective {
  sdk::Cell cell;
  std::vector<tuner::FigureLimit> limits;
};
// Refuses with std::invalid_argument.
Objective objective_of(const Arguments& arguments, const tuner::CommandWorkers& workers);

}  // namespace abba::cli
