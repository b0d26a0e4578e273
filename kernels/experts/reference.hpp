#pragma once

#include "kernels/common/reference.hpp"
#include "kernels/experts/experts.hpp"

namespace abba::reference {

struct Routed {
  Values chosen, shares;
  Bounded shared_share;
  bool certain = true;  // no rounding of the logits could change `chosen`
};

Routed result_of(const Route& route, int row);

// Packed. Given a `period`, the matrices hold only so many rows, which the rest repeat, and each
// row of the result stops after that many outputs.
Values result_of(const ExpertGemv& gemv, int period = 0);

}  // namespace abba::reference
