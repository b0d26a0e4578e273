#pragma once

// What a profile needs of a schedule, on any back end.

#include "decode/run/runtime.hpp"

namespace abba::decode {

// Lists the sites of each fused kernel, and gives a task's bytes and operations to the first of its
// kernels. `starts` is as for bytes_moved().
void add_sites_and_bytes(std::vector<sdk::KernelProfile>& kernels, const Schedule& schedule,
                         std::span<const int> starts, Device& device);

// The seconds of a pass's calls at `site`, with nothing between them and none chained to another.
double time_alone(Runtime& runtime, Device& device, const Schedule& schedule,
                  const std::string& site);

}  // namespace abba::decode
