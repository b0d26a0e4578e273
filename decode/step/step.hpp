#pragma once

// The model's equations as a list of calls, written once for every back end and plan.

#include <optional>
#include <string>
#include <vector>

#include "decode/memory/state.hpp"
#include "decode/memory/weights.hpp"
#include "variants/call.hpp"

namespace abba::decode {

// A decode step takes one token of every sequence; a prompt's pass, many of one.
struct Pass {
  enum class Kind { step, prompt, prompt_end };  // all but `prompt` sample a token

  Kind kind = Kind::step;
  int sequence = 0;  // of a prompt
  int tokens = 1;

  auto operator<=>(const Pass&) const = default;  // NOLINT(modernize-use-nullptr)
};

// A call whose matrices have only their shapes: a plan decides their order, and so their address.
struct Operation {
  std::string site;
  Call call;
  std::optional<WeightRef> weights, up;
};

// `fuse_delta_norm` folds each gated norm into its DeltaNet call.
std::vector<Operation> operations_of(const Pass& pass, WeightStore& weights, const State& state,
                                     bool fuse_delta_norm);

}  // namespace abba::decode
