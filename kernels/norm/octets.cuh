#pragma once

// A norm's steps for one thread's octet of a row. A chain takes the same steps, for the same bits.

#include "kernels/common/activation.hpp"
#include "kernels/common/memory.cuh"
#include "kernels/formats/encoding.hpp"
#include "kernels/norm/norm.hpp"

namespace abba::cuda {

inline bool is_whole(const Norm& norm) {
  const Input views[] = {norm.x,   norm.y,        norm.residual,
                         norm.sum, {norm.weight}, {norm.branch_weight}};
  return std::ranges::all_of(views, [&](Input view) { return is_whole(view, norm.width); });
}

template <bool kWhole>
struct NormOctet {
  RawOctet x, residual, branch_weight, weight;
  Octet h;

  __device__ void fetch_weights(const Norm& norm, int col) {
    if (norm.weight != nullptr) weight = fetch_octet<kWhole>({norm.weight}, col, norm.width);
    if (norm.branch_weight == nullptr) return;
    branch_weight = fetch_octet<kWhole>({norm.branch_weight}, col, norm.width);
  }

  __device__ void fetch_inputs(const Norm& norm, int row, int col) {
    x = fetch_octet<kWhole>(row_of(norm.x, row), col, norm.width);
    if (norm.residual.data == nullptr) return;
    residual = fetch_octet<kWhole>(row_of(norm.residual, row), col, norm.width);
  }

  // Makes h.
  __device__ void add(const Norm& norm, float branch_inverse) {
    h = unpack(x, norm.x.type);
    if (norm.residual.data == nullptr) return;
    if (norm.branch_weight != nullptr) h = product(h, branch_inverse, branch_weight);
    const Octet r = unpack(residual, norm.residual.type);
#pragma unroll
    for (int i = 0; i < kOctet; ++i) h[i] = (r[i] + h[i]) * norm.sum_scale;
    h = rounded(h, norm.sum.type);
  }

  __device__ void store_sum(const Norm& norm, int row, int col) const {
    if (norm.sum.data != nullptr) store_octet<kWhole>(row_of(norm.sum, row), col, norm.width, h);
  }

  __device__ Octet normed(const Norm& norm, float inverse) const {
    if (norm.weight != nullptr) return product(h, inverse, weight);
    Octet y;
#pragma unroll
    for (int i = 0; i < kOctet; ++i) y[i] = h[i] * inverse;
    return y;
  }

 private:
  __device__ static Octet product(Octet values, float inverse, const RawOctet& raw) {
    const Octet weights = unpack(raw, Scalar::f32);
#pragma unroll
    for (int i = 0; i < kOctet; ++i) values[i] = values[i] * inverse * weights[i];
    return values;
  }
};

__device__ inline void add_squares(float& leaf, const Octet& values) {
#pragma unroll
  for (int i = 0; i < kOctet; ++i) leaf = fmaf(values[i], values[i], leaf);
}

// Thread t holds leaves t, t + blockDim.x, and so on; any further leaves of the 1,024 count as
// zero.
template <int kFold>
__device__ float tree_inverse(const Norm& norm, const float (&leaves)[kFold], float* warp_sums) {
#pragma unroll
  for (int i = 0; i < kFold; ++i) {
    const float sum = warp_sum(leaves[i]);
    if (lane_id() == 0) warp_sums[(i * blockDim.x + threadIdx.x) / kWarp] = sum;
  }
  __syncthreads();
  const bool present = lane_id() < kFold * blockDim.x / kWarp;
  return inverse_rms(warp_sum(present ? warp_sums[lane_id()] : 0), norm.width, norm.eps);
}

// The sum of a group's rounded values. The eight lanes that hold the group call it together.
__device__ inline float group_sum(const Norm& norm, const Octet& y) {
  constexpr int kLanes = kAffineWeights / kOctet;
  const unsigned lanes = 0xFFU << lane_id() / kLanes * kLanes;
  const Octet values = rounded(y, norm.y.type);
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kOctet; ++i) sum += values[i];
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(lanes, sum, distance);
  }
  return sum;
}

__device__ inline void store_group_sum(const Norm& norm, int row, int col, float sum) {
  if (col % kAffineWeights != 0) return;
  norm.group_sums[(int64_t{row} * norm.width + col) / kAffineWeights] = sum;
}

}  // namespace abba::cuda
