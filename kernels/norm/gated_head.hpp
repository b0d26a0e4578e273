#pragma once

// One head of the gated norm on the CPU. DeltaNet's fused form calls it too, for the same bits.

#include "kernels/common/vector_activation.hpp"
#include "kernels/norm/norm.hpp"

namespace abba::cpu {

inline void gate_head(const float* y, Input z, const float* weight, int dim, float eps,
                      Output out) {
  const float inverse = inverse_rms(dot(y, y, dim), dim, eps);
  float gates[kMaxGatedDim];
  load_row(z, dim, gates);
  for (int i = 0; i < dim; i += kLanes) {
    const Vector normed = hn::Mul(hn::Mul(load(y + i), splat(inverse)), load(weight + i));
    store(hn::Mul(normed, vector_silu(load(gates + i))), gates + i);
  }
  store_row(gates, dim, out);
}

}  // namespace abba::cpu
