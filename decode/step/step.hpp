#pragma once

// The model's equations as a list of unfused calls, written once for every back end and plan.

#include <vector>

#include "decode/memory/state.hpp"
#include "decode/memory/weights.hpp"
#include "decode/step/operation.hpp"

namespace abba::decode {

// A decode step takes one token of every sequence; a prompt's pass, many of one.
struct Pass {
  enum class Kind { step, prompt, prompt_end };  // all but `prompt` sample a token

  Kind kind = Kind::step;
  int sequence = 0;  // of a prompt
  int tokens = 1;

  auto operator<=>(const Pass&) const = default;  // NOLINT(modernize-use-nullptr)
};

// One operation for each term of the equations. Only fuse() makes them fit to run.
std::vector<Operation> operations_of(const Pass& pass, WeightStore& weights, const State& state);

}  // namespace abba::decode
