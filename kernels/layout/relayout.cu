#include "kernels/common/launch.cuh"
#include "kernels/layout/moves.hpp"
#include "kernels/layout/relayout.hpp"

namespace abba::cuda {

template <class Moves>
__global__ void run_moves(const __grid_constant__ Moves moves) {
  grid_stride(moves.count(), [&](int64_t index) { moves.run(index); });
}

Matrix relayout(const Matrix& from, Order to, std::byte* storage, Queue queue) {
  constexpr int kThreads = 256;
  return relayout_by(from, to, storage, [&]<class Moves>(const Moves& moves) {
    launch(run_moves<Moves>, {blocks_for(moves.count(), kThreads), kThreads}, {queue.stream},
           moves);
    // The next kernel may read its weights without waiting for this one.
    ABBA_CUDA(cudaStreamSynchronize, stream_of(queue));
  });
}

}  // namespace abba::cuda
