#pragma once

// The CPU's product for many rows.

#include "kernels/gemv/gemv.hpp"

namespace abba::cpu {

// The width of its weights is a multiple of this.
inline constexpr int kUnpackedColumns = 32;

// Canonical dense or block weights, with the bits of gemv_strips(). It unpacks each weight once for
// up to `rows` rows of x.
void gemv_unpacked(const Gemv& gemv, Queue queue, int rows);

}  // namespace abba::cpu
