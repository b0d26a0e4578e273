#pragma once

// The floating-point operations that a pass must do: those of its matrix products, attention and
// DeltaNet. Norms, activations and the unpacking of weights do not count.

#include <span>

#include "decode/step/schedule.hpp"

namespace abba::decode {

// `starts` has the position of each of the pass's sequences.
int64_t flop_count(std::span<const Launch> launches, std::span<const int> starts);

}  // namespace abba::decode
