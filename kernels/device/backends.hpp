#pragma once

#include <optional>

#include "kernels/device/device.hpp"

namespace abba {

namespace cpu {

std::unique_ptr<Device> open_device();
int thread_count();
void stream_through(const std::byte* data, int64_t bytes);

}  // namespace cpu

namespace cuda {

// Why there is no GPU; empty if there is one.
std::string absence();
// The first GPU of sm_80 or later.
std::optional<int> first_supported_device();
std::unique_ptr<Device> open_device(int index);

}  // namespace cuda
}  // namespace abba
