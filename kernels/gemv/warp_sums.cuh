#pragma once

#include "kernels/common/memory.cuh"
#include "kernels/gemv/slots.hpp"

namespace abba::cuda {

// Adds the lanes' sums for the slots from `first` on, and writes a row's outputs.
template <int kSlots>
__device__ void store_warp_sums(const Gemv& gemv, int row, int first, float (&sums)[kSlots]) {
#pragma unroll
  for (int i = 0; i < kSlots; ++i) sums[i] = warp_sum(sums[i]);
#pragma unroll
  for (int i = 0; i < kSlots; ++i) {
    const int output = slot_index(gemv, first + i);
    if (lane_id() != i || i % slots_per_output(gemv) != 0 || output >= gemv.weights.rows) continue;
    store_one(row_of(gemv.y, row), output, apply_epilogue(gemv, row, output, sums[i], sums[i | 1]));
  }
}

}  // namespace abba::cuda
