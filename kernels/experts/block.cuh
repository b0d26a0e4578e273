#pragma once

// What the experts' CUDA GEMVs share. A block makes 16 outputs of one row of y from a few products:
// a choice's W x and U x, or W x for each of a row's choices. Neighbouring blocks make the same
// outputs of other rows, so that rows with an expert in common find its weights in the L2.

#include "kernels/common/memory.cuh"
#include "kernels/experts/experts.hpp"
#include "kernels/gemv/slots.hpp"

namespace abba::cuda::experts {

inline constexpr int kOutputs = 16;
inline constexpr int kMaxWarps = 16;

inline dim3 grid_of(const ExpertGemv& gemv) {
  return dim3(gemv.summed() ? gemv.rows : gemv.choices(), ceil_div(gemv.outputs(), kOutputs));
}

ABBA_PORTABLE int product_count(const ExpertGemv& gemv) {
  return gemv.summed() ? gemv.used : gemv.gated() ? 2 : 1;
}

__device__ inline int choice_of(const ExpertGemv& gemv, int product) {
  return gemv.summed() ? blockIdx.x * gemv.used + product : blockIdx.x;
}

__device__ inline const Matrix& matrix_of(const ExpertGemv& gemv, int product) {
  return gemv.gated() && product == 1 ? gemv.up : gemv.weights;
}

__device__ inline int expert_of(const ExpertGemv& gemv, int product) {
  const int expert = gemv.chosen[choice_of(gemv, product)];
  if (expert < 0 || expert >= gemv.experts) __trap();
  return expert;
}

// Thread p gets the share of product p.
__device__ inline float load_share(const ExpertGemv& gemv) {
  return gemv.summed() && threadIdx.x < gemv.used ? gemv.shares[choice_of(gemv, threadIdx.x)] : 0;
}

// Writes the block's outputs from its products, whose 16 values are `stride` apart.
__device__ inline void store_outputs(const ExpertGemv& gemv, const float* shares,
                                     const float* products, int stride) {
  const int row = blockIdx.x;
  const int output = blockIdx.y * kOutputs + threadIdx.x;
  const auto value = [&](int product) { return products[product * stride + threadIdx.x]; };
  if (threadIdx.x >= kOutputs || output >= gemv.outputs()) return;
  float result = 0;
  if (gemv.summed()) {
    for (int product = 0; product < gemv.used; ++product) {
      result = fmaf(shares[product], value(product), result);
    }
    if (gemv.shared.data != nullptr) {
      result = fmaf(gemv.shared_share[row], load_one(row_of(gemv.shared, row), output), result);
    }
  } else {
    const float gate =
        gemv.gate != nullptr ? gemv.gate[int64_t{row} * gemv.outputs() + output] : value(0);
    result = activate(gemv.epilogue, 0, gate, value(product_count(gemv) - 1));
  }
  store_one(row_of(gemv.y, row), output, result);
}

}  // namespace abba::cuda::experts
