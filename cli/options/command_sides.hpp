#pragma once

// The options by which plain commands take the place of workers (docs/your-commands.md).

#include "cli/options/command.hpp"
#include "tuner/jobs/compare.hpp"
#include "tuner/search/figure_limit.hpp"

namespace abba::cli {

Options command_options();  // --command-a, --command-b, and how to read their output.
Options space_options();    // --space, --figure
std::vector<Rule> command_rules();

struct SpaceCells {
  tuner::WorkerSource worker;
  std::vector<sdk::Cell> cells;
  std::vector<tuner::FigureLimit> limits;
};

// Both run each command once to learn its figures, and make a cell of each. `host` must outlive the
// workers.
void use_commands(tuner::Host& host, const Arguments& arguments, tuner::CompareRequest& request);
SpaceCells space_cells_of(tuner::Host& host, const Arguments& arguments);

}  // namespace abba::cli
