#include "kernels/common/launch.cuh"
#include "kernels/fill/blocks.hpp"

namespace abba::cuda {

template <class F>
__global__ void fill_blocks(const __grid_constant__ Fill fill) {
  grid_stride(fill.blocks, [&](int64_t block) { fill_block<F>(fill, block); });
}

void fill(const Fill& fill, Queue queue) {
  constexpr int kThreads = 256;
  check(fill);
  with_format(fill.encoding, "encoding", [&]<Computable F>(F) {
    launch(fill_blocks<F>, {blocks_for(fill.blocks, kThreads), kThreads}, {queue.stream}, fill);
  });
}

}  // namespace abba::cuda
