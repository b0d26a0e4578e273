#pragma once

// A second look at two arms whose `verify` hashes agree. Activations are rounded to 16 bits, which
// can hide a reordered sum for some steps: the smaller the model, the more.

#include "results/comparisons/records.hpp"
#include "tuner/comparison.hpp"

namespace abba::tuner {

struct LongerDecode {
  bool bits_differ = false, tokens_differ = false;
  std::optional<results::Note> note;  // That they differ, or why they could not be compared.
};

// Decodes with both, for more steps the quicker a step is. Finds nothing if a worker does not serve
// `decode`.
LongerDecode decode_longer(const Arm& a, const Arm& b, double step_seconds);

}  // namespace abba::tuner
