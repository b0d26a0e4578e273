// The GEMM on mma.sync. Every warp reads all of x from shared memory for itself.

#include "kernels/gemm/block.cuh"

namespace abba::cuda {
namespace staged {

struct MmaCore {
  static constexpr bool kCompiled = true;
  static constexpr bool kBulk = false;
  static constexpr int kMostWarps = 8;

  __device__ static void as_producer() {}
  __device__ static void as_multiplier() {}

  template <Scalar kType, bool kFresh, int kSteps, int kFragments>
  __device__ static void start(Sums (&sums)[kFragments], const Fragment (&weights)[kSteps],
                               const std::byte* image, int stride) {
    // Both halves of a step, for two fragments.
    const int fragment = lane_id() / 8 % 2 * kFragments + lane_id() / 16;
    const std::byte* mine = image + (fragment * kMmaColumns + lane_id() % 8) * sizeof(uint4);
#pragma unroll
    for (int j = 0; j < kFragments; j += 2) {
      if (kFresh) sums[j] = sums[j + 1] = {};
#pragma unroll
      for (int i = 0; i < kSteps; ++i) {
        const uint4 x = load_matrices<false>(mine + i * stride + j * kMmaColumns * sizeof(uint4));
        mma<kType>(sums[j], weights[i].upper, weights[i].lower, first_half(x));
        mma<kType>(sums[j + 1], weights[i].upper, weights[i].lower, second_half(x));
      }
    }
  }
  template <int kFragments>
  __device__ static void finish(Sums (&/*sums*/)[kFragments]) {}
};

}  // namespace staged

template <Encoding kEncoding>
ABBA_PER_FORMAT void mma_gemm(const gemm::Job& job, Queue queue, gemm::Tiling tiling) {
  using namespace staged;
  with_stage<Format<kEncoding>>(job.tile_rows, [&]<class S>(S) {
    if constexpr (S::kIsDense) {
      if (tiling.x_tiles > 1) return launch_staged<MmaCore, S, 2>(job, queue, tiling);
    }
    launch_staged<MmaCore, S, 1>(job, queue, tiling);
  });
}

void mma_gemm(const gemm::Job& job, Queue queue, gemm::Tiling tiling) {
  staged::pack_x(job, queue);
  with_format(job.gemv.weights.encoding, "weights.encoding",
              [&]<staged::Multiplied F>(F) { mma_gemm<F::kEncoding>(job, queue, tiling); });
}

}  // namespace abba::cuda
