#pragma once

#include "tuner/search/strategy.hpp"

namespace abba::tuner {

// Looks first at the variants that a model of their parameters finds promising (docs/search.md),
// and in the end at all. A site with few variants, or no parameters, gets exhaustive_strategy.
std::unique_ptr<Strategy> guided_strategy(const sdk::Site& site, uint64_t seed,
                                          std::optional<int64_t> most_looks);

}  // namespace abba::tuner
