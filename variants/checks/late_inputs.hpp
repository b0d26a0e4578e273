#pragma once

// Shows what a kernel takes from its inputs before the previous kernel has ended.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kernels/device/device.hpp"

namespace abba::checks {

inline constexpr int kOverlapArchitecture = 90;  // The first whose kernels can overlap.

using NamedBytes = std::vector<std::pair<std::string, std::span<std::byte>>>;

// What `launch` starts runs beside a kernel that ends late, and until then `inputs` are zeros.
// Returns when both have ended. The device must be able to overlap kernels.
void run_before_inputs(Device& device, const NamedBytes& inputs,
                       const std::function<void(Queue)>& launch);

}  // namespace abba::checks
