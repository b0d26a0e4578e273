#pragma once

// What both back ends' strip GEMVs take.

#include "kernels/formats/formats.hpp"
#include "kernels/gemv/gemv.hpp"

namespace abba {

// Ternary weights have faster scalar kernels of their own.
template <class F>
concept InStrips = Computable<F> && F::kKind != EncodingKind::ternary;

// Checks the call, and visits the format of its weights.
template <class Visit>
void with_strips(const Gemv& gemv, int strip, const Visit& visit) {
  check(gemv, Order::canonical);
  require(strip == 2 || strip == 4, "strip", "is neither 2 nor 4");
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<InStrips F>(F format) { visit(format); });
}

}  // namespace abba
