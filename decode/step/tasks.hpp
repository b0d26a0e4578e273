#pragma once

#include "decode/step/schedule.hpp"

namespace abba::decode {

// A task for each launch, except that runs of chained variants become chains.
std::vector<Task> tasks_of(std::span<const Launch> launches, const Capabilities& device,
                           const State& state);

}  // namespace abba::decode
