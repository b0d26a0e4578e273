#pragma once

// The options by which one setting of a command is chosen for several figures.

#include "cli/options/command.hpp"
#include "tuner/jobs/objective.hpp"

namespace abba::cli {

Options objective_options();  // --weight, --limit

// The space's own weights and limits count, unless options replace them. Nothing if each figure is
// tuned by itself. Refuses with std::invalid_argument.
std::optional<tuner::Objective> objective_of(const Arguments& arguments, const tuner::Space& space,
                                             const tuner::CommandWorkers& workers);

}  // namespace abba::cli
