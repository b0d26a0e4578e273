#pragma once

// One head of the gated norm on the CPU. DeltaNet's fused form calls it too, for the same bits.

#include "kernels/common/activation.hpp"
#include "kernels/common/simd.hpp"
#include "kernels/norm/norm.hpp"

namespace abba::cpu {

inline void gate_head(const float* y, Input z, const float* weight, int dim, float eps,
                      Output out) {
  const float inverse = inverse_rms(dot(y, y, dim), dim, eps);
  float gates[kMaxGatedDim];
  load_row(z, dim, gates);
  for (int i = 0; i < dim; ++i) gates[i] = y[i] * inverse * weight[i] * silu(gates[i]);
  store_row(gates, dim, out);
}

}  // namespace abba::cpu
