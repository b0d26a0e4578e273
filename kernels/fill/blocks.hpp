#pragma once

// A fill as independent blocks, which each back end only has to walk.

#include <type_traits>

#include "kernels/common/random.hpp"
#include "kernels/fill/fill.hpp"
#include "kernels/formats/formats.hpp"

namespace abba {

template <Computable F>
ABBA_PORTABLE void fill_block(const Fill& fill, int64_t block) {
  const uint64_t stream = random_bits(fill.seed, 0);  // neighbouring seeds share nothing
  const Matrix matrix{.data = fill.data, .scales = fill.scales, .biases = fill.biases};
  if constexpr (Dense<F>) {
    put_value<F::kType>(F::block_at(matrix, block), random_unit(stream, block) * fill.deviation);
  } else {
    // The bytes of a block of an odd size take the place of halves.
    using Unit = std::conditional_t<F::kBytes % 2 == 0, uint16_t, uint8_t>;
    constexpr int kUnits = F::kBytes / sizeof(Unit);
    const int64_t first = block * kUnits;
    for (int64_t i = first; i < first + kUnits; ++i) {
      reinterpret_cast<Unit*>(fill.data)[i] =
          static_cast<Unit>(F::seeded_codes(random_bits(~stream, i)));
    }
    F::seed_scales(matrix, block, fill.deviation * (1 + 0.2F * random_unit(stream, first)));
  }
}

}  // namespace abba
