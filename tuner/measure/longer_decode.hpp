#pragma once

// A second look at two arms whose `verify` hashes agree. Activations are rounded to 16 bits, which
// can hide a reordered sum for many steps, or for a whole short prompt.

#include "tuner/measure/comparison.hpp"

namespace abba::tuner {

struct LongerDecode {
  int64_t steps = 0;
  bool bits_differ = false, tokens_differ = false;
  // Why B crashed or hung, if A did not. Its bits then count as different.
  std::optional<std::string> fault_of_b;
  std::optional<std::string> why_not_run;
};

// Decodes with both, for more steps the quicker a step is. Finds nothing unless both workers
// describe their decode as repeatable.
LongerDecode decode_longer(const Arm& a, const Arm& b);

}  // namespace abba::tuner
