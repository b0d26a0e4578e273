#pragma once

// The inner step of the scalar cores' GEMVs of canonical weights.

#include "kernels/common/memory.cuh"
#include "kernels/formats/formats.hpp"

namespace abba::cuda::strips {

// Eight weights of a row from column `col` on, and their product with eight values of x.
template <class F>
struct WeightOctet;

template <Dense F>
struct WeightOctet<F> {
  RawOctet raw;

  __device__ void fetch(const Matrix& matrix, int64_t row, int col) {
    const Input first = offset(Input{matrix.data, F::kType}, row * matrix.cols + col);
    raw = fetch_octet(first, 0, matrix.cols - col);
  }

  __device__ float add_product(float sum, const Octet& x, float /*x_sum*/) const {
    const Octet weights = unpack(raw, F::kType);
#pragma unroll
    for (int i = 0; i < kOctet; ++i) sum = fmaf(weights[i], x[i], sum);
    return sum;
  }
};

template <Quantized F>
struct WeightOctet<F> {
  decltype(F::codes(Matrix{}, 0, 0)) codes;
  Scaling scaling;

  __device__ void fetch(const Matrix& matrix, int64_t row, unsigned col) {
    const int64_t block = row * (matrix.cols / F::kWeights) + col / F::kWeights;
    codes = F::codes(matrix, block, col % F::kWeights);
    scaling = F::scaling(matrix, block, col % F::kWeights);
  }

  __device__ float add_product(float sum, const Octet& x, float x_sum) const {
    float dot = 0;
#pragma unroll
    for (int i = 0; i < kOctet; ++i) dot = fmaf(code_value<F>(codes, i), x[i], dot);
    return fmaf(dot, scaling.scale, F::kHasBias ? fmaf(x_sum, scaling.bias, sum) : sum);
  }
};

__device__ inline float sum_of(const Octet& x) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kOctet; ++i) sum += x[i];
  return sum;
}

}  // namespace abba::cuda::strips
