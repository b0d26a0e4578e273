#pragma once

// A fill as independent blocks, which each back end only has to walk.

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
    constexpr int kHalves = F::kBytes / 2;
    const int64_t first = block * kHalves;
    for (int64_t half = first; half < first + kHalves; ++half) {
      reinterpret_cast<uint16_t*>(fill.data)[half] = F::seeded_codes(random_bits(~stream, half));
    }
    F::seed_scales(matrix, block, fill.deviation * (1 + 0.2F * random_unit(stream, first)));
  }
}

}  // namespace abba
