#pragma once

// What a tune improves when it chooses one setting of a command for several figures. Refusals are
// std::invalid_argument.

#include "tuner/search/figure_limit.hpp"
#include "tuner/workers/command_worker.hpp"

namespace abba::tuner {

struct Objective {
  sdk::Cell cell;
  std::vector<FigureLimit> limits;
};

// `limits` are as they were typed.
Objective objective_of(const CommandWorkers& workers, const sdk::Cell& base,
                       std::map<std::string, double> weights,
                       const std::vector<std::string>& limits);

}  // namespace abba::tuner
