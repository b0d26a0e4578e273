#pragma once

// How a warp merges 32 dims of a head's runs, in order.

#include "kernels/attention/runs.cuh"
#include "kernels/common/activation.hpp"

namespace abba::cuda {

// A lane has its dim of every run, and the largest score and the total weight of one run in
// each 32.
template <int kMostRuns>
struct RunResults {
  static constexpr int kRounds = kMostRuns / kWarp;
  float values[kMostRuns];
  float scores[kRounds];
  float totals[kRounds];

  // Of the first `count` runs.
  __device__ float merged(int count) {
    float largest = -INFINITY;
#pragma unroll
    for (int i = 0; i < kRounds; ++i) {
      if (i * kWarp + lane_id() >= count) {
        scores[i] = -INFINITY;
        totals[i] = 0;
      }
      largest = fmaxf(largest, scores[i]);
    }
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, distance));
    }

    float total = 0;
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kRounds; ++i) {
      const float weight = expf(scores[i] - largest);
      total = fmaf(weight, totals[i], total);
#pragma unroll
      for (int lane = 0; lane < kWarp; ++lane) {
        const float run_weight = __shfl_sync(kAllLanes, weight, lane);
        if (i * kWarp + lane < count) sum = fmaf(run_weight, values[i * kWarp + lane], sum);
      }
    }
    return sum / warp_sum(total);
  }
};

// One element of the output. Its gate is asked for when it is made, and used when it is stored.
class GatedOutput {
 public:
  __device__ GatedOutput(const Attention& attention, int row, int head, int dim)
      : attention_(attention), row_(row), index_(head * attention.pool.head_dim + dim) {
    if (attention.gate.data == nullptr) return;
    gate_ = fetch_one(row_of(attention.gate, row), head * attention.gate_head_stride + dim);
  }

  __device__ void store(float value) const {
    if (attention_.gate.data != nullptr) value *= sigmoid(unpack_one(gate_, attention_.gate.type));
    store_one(row_of(attention_.out, row_), index_, value);
  }

 private:
  const Attention& attention_;
  int row_;
  int index_;
  uint32_t gate_ = 0;
};

}  // namespace abba::cuda
