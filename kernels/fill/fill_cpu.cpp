#include "kernels/fill/blocks.hpp"

namespace abba::cpu {
namespace {

template <class F>
void fill_blocks(const Fill& fill) {
  constexpr int64_t kParallelBytes = 1 << 16;
#pragma omp parallel for schedule(static) if (fill.blocks * F::kBytes > kParallelBytes)
  for (int64_t block = 0; block < fill.blocks; ++block) fill_block<F>(fill, block);
}

}  // namespace

void fill(const Fill& fill, Queue /*queue*/) {
  check(fill);
  with_format(fill.encoding, "encoding", [&]<Computable F>(F) { fill_blocks<F>(fill); });
}

}  // namespace abba::cpu
