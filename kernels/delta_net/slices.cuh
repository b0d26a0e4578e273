#pragma once

// What gives the CUDA kernels the same bits. S'k and S'q are summed within slices of 8 rows of S,
// scaled by the retention, and then summed over the slices in order.

#include "kernels/common/memory.cuh"
#include "kernels/delta_net/token.hpp"

namespace abba::cuda::sliced_delta {

inline constexpr int kSlices = 16;
inline constexpr int kSlice = kMaxDeltaDim / kSlices;

struct Lengths {
  float q_scale;
  float k_scale;
  float qk;  // before they are scaled
};

// By a whole warp, from q and then k.
__device__ inline Lengths lengths_of(const DeltaNet& net, const float* channels) {
  float qq = 0;
  float kk = 0;
  float qk = 0;
#pragma unroll
  for (int i = lane_id(), round = 0; round < kMaxDeltaDim / kWarp; ++round, i += kWarp) {
    const float q = i < net.key_dim ? channels[i] : 0;
    const float k = i < net.key_dim ? channels[net.key_dim + i] : 0;
    qq = fmaf(q, q, qq);
    kk = fmaf(k, k, kk);
    qk = fmaf(q, k, qk);
  }
  qq = warp_sum(qq);
  kk = warp_sum(kk);
  qk = warp_sum(qk);
  return {query_scale(net, qq), inverse_length(kk), qk};
}

struct Solution {
  float change;  // S grows by the unscaled k times this
  float o;
};

// For one column, from its S'k and S'q.
__device__ inline Solution solve(const Lengths& lengths, float beta, float v, float recalled,
                                 float read) {
  const float change = beta * fmaf(-recalled, lengths.k_scale, v) * lengths.k_scale;
  return {change, fmaf(lengths.qk, change, read) * lengths.q_scale};
}

}  // namespace abba::cuda::sliced_delta
