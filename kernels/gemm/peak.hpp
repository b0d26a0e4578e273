#pragma once

// Arithmetic that waits for no memory, whose time gives a device's peak rate. Each does a
// millisecond or two of it, and returns its floating-point operations.

#include <cstdint>

#include "kernels/common/views.hpp"

namespace abba {

namespace cpu {

// Multiply-adds of the kernels' fp32 vectors, on all threads.
int64_t multiply_at_peak(Queue queue);

}  // namespace cpu

namespace cuda {

// Products of 16-bit values with fp32 sums, on the tensor cores: by mma.sync, or by `wgmma`,
// without which Hopper reaches about two thirds of its peak.
int64_t multiply_at_peak(Queue queue, bool wgmma);

}  // namespace cuda
}  // namespace abba
