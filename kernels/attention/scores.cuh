#pragma once

// What gives the kernels on tensor cores the same bits. They take two pages of keys at a time, and
// add up a score from its parts of 64 dims.

#include "kernels/attention/runs.cuh"
#include "kernels/common/mma.cuh"

namespace abba::cuda::tensor_attention {

inline constexpr int kDims = 64;
inline constexpr int kPages = 2;
inline constexpr int kKeys = kPages * kPageSlots;
inline constexpr int kScores = 4 * kPages;  // that a lane holds, all of one query

// The key of a lane's score i, from the first of the two pages.
__device__ inline int key_of(int i) { return i / 2 * 8 + lane_id() % 4 * 2 + i % 2; }

__device__ inline float over_keys(float value, bool largest) {
#pragma unroll
  for (int distance = 1; distance < 4; distance *= 2) {
    const float other = __shfl_xor_sync(kAllLanes, value, distance);
    value = largest ? fmaxf(value, other) : value + other;
  }
  return value;
}

// Takes the next bf16 term off each of two weights.
__device__ inline uint32_t next_terms(float& a, float& b) {
  const uint32_t terms = __byte_perm(__float_as_uint(a), __float_as_uint(b), 0x7632);
  a -= __uint_as_float(terms << 16);
  b -= __uint_as_float(terms & 0xFFFF0000);
  return terms;
}

}  // namespace abba::cuda::tensor_attention
