#pragma once

// A barrier for all the blocks of a grid that is resident at once.
//
// Why its memory order suffices: the first __syncthreads() orders every thread's writes before
// thread 0's arrival, and a release is cumulative, so the arrival publishes them all at the GPU's
// scope. Arrivals are read-modify-writes of one counter, so whoever acquires the last of them also
// synchronizes with each earlier one. The second __syncthreads() orders the other threads' reads
// after that acquire. This covers ordinary loads alone: what another block wrote must not be read
// by the non-coherent path (ld.nc) or by a bulk copy, which are kept for weights.

#include "kernels/common/launch.cuh"

namespace abba::cuda {

// Returns the value before.
__device__ inline unsigned long long increment_acquire_release(unsigned long long* counter) {
  unsigned long long before;
  asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], 1;"
               : "=l"(before)
               : "l"(counter)
               : "memory");
  return before;
}

__device__ inline unsigned long long load_acquire(const unsigned long long* counter) {
  unsigned long long value;
  asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(counter) : "memory");
  return value;
}

// The counter only grows: each barrier ends at the next multiple of the number of blocks.
__device__ inline void await_all_blocks(unsigned long long* arrivals) {
  __syncthreads();
  if (threadIdx.x == 0) {
    const unsigned long long before = increment_acquire_release(arrivals);
    const unsigned long long all = before - before % gridDim.x + gridDim.x;
    unsigned long long seen = before + 1;
    for (int polls = 0; seen < all; ++polls) {
      if (polls == kMostPolls) __trap();
      seen = load_acquire(arrivals);
    }
  }
  __syncthreads();
}

}  // namespace abba::cuda
