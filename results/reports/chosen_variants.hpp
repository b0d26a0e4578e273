#pragma once

#include "results/store/rows/tunes.hpp"

namespace abba::results {

// A trial is stated against the incumbent of its day. This carries each along those links to the
// chosen variant of its site. Bounds multiply, which can only widen an interval.
void restate_against_chosen(std::vector<TrialRow>& trials);

}  // namespace abba::results
