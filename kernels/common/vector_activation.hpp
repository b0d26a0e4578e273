#pragma once

// Activations on the CPU's vectors, with the bits of the scalar ones.

#include "kernels/common/activation.hpp"
#include "kernels/common/simd.hpp"

// After highway.h.
#include <hwy/contrib/math/math-inl.h>

namespace abba::cpu {

// glibc's expf rounds a double that is within 2^-33 of the truth. So wherever both ends of a wider
// interval give one result, expf gives it too. About one vector in 45 has a lane in doubt.
inline Vector vector_silu(Vector x) {
  constexpr double kDoubt = 0x1p-32;
  constexpr float kInfinitePower = 104;  // and within what Exp takes
  const hn::Half<Floats> floats;
  const hn::Rebind<double, decltype(floats)> doubles;
  const Vector exponent = hn::Min(hn::Neg(x), splat(kInfinitePower));
  const auto first = hn::Exp(doubles, hn::PromoteTo(doubles, hn::LowerHalf(floats, exponent)));
  const auto second = hn::Exp(doubles, hn::PromoteTo(doubles, hn::UpperHalf(floats, exponent)));
  const auto divisor = [&](double error) {
    const auto rounded = [&](auto power) {
      return hn::DemoteTo(floats, hn::Mul(power, hn::Set(doubles, 1 + error)));
    };
    return hn::Add(splat(1), hn::Combine(Floats(), rounded(second), rounded(first)));
  };
  const Vector least = divisor(-kDoubt);
  if (hn::AllTrue(Floats(), hn::Eq(least, divisor(kDoubt)))) [[likely]] {
    return hn::Div(x, least);
  }
  float lanes[kLanes];
  store(x, lanes);
  for (float& lane : lanes) lane = silu(lane);
  return load(lanes);
}

}  // namespace abba::cpu
