#include "kernels/common/launch.cuh"
#include "variants/checks/late_copy.hpp"

namespace abba::checks {

__global__ void late_copy(const __grid_constant__ LateCopies late) {
  constexpr int64_t kCycles = 2'000'000;
  cuda::release_next_kernel();
  for (const int64_t start = clock64(); clock64() - start < kCycles;) __nanosleep(1000);
  for (int i = 0; i < late.count; ++i) {
    const LateCopies::Copy& copy = late.copies[i];
    cuda::grid_stride(copy.bytes, [&](int64_t at) { copy.to[at] = copy.from[at]; });
  }
}

void copy_late(const LateCopies& copies, Queue queue) {
  // Few enough blocks to leave most SMs to the next kernel.
  cuda::launch(late_copy, {dim3(8), 512}, queue, copies);
}

}  // namespace abba::checks
