#pragma once

#include "tuner/measure/comparison.hpp"

namespace abba::tuner {

struct TimedAlone {
  int64_t id = 0;      // Its comparison, which has only the side B.
  double seconds = 0;  // The median over the replicates.
  std::optional<int64_t> tokens, bytes, flop_count;
};

// Times a plan that has no other to be compared with, in a few fresh instances: one of them even
// past the deadline. Throws the second Fault that it meets.
TimedAlone time_alone(Target& target, const Plan& plan, const Deadline& deadline);

}  // namespace abba::tuner
