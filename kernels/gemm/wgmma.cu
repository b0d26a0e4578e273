// The GEMM on Hopper's wgmma. While four warps wait for their products, the block's others scale
// theirs or unpack, which is all the overlap there is: no warp has registers for two at once.

#include "kernels/gemm/wgmma.cuh"

#include "kernels/gemm/block.cuh"

namespace abba::cuda {
namespace staged {

// The block's groups of four warps share 512 registers a thread.
template <int kMultiplierGroups, int kRegisters, int kProducerRegisters>
struct WgmmaCore {
  static constexpr bool kCompiled = wgmma::kCompiled;
  static constexpr bool kBulk = true;
  static constexpr int kMostWarps = kMultiplierGroups * kGroupWarps;
  static_assert(gemm::kTileRows == wgmma::kColumns);

  __device__ static void as_producer() { wgmma::keep_registers<kProducerRegisters>(); }
  __device__ static void as_multiplier() { wgmma::take_registers<kRegisters>(); }

  template <Scalar kType, bool kFresh, int kSteps>
  __device__ static void start(wgmma::Results& sums, const Fragment (&weights)[kSteps],
                               const std::byte* image, int stride) {
    const uint64_t first = wgmma::descriptor_of(image);
    wgmma::fence();
    wgmma::multiply<kType, kFresh>(sums, weights[0].upper, weights[0].lower, first);
#pragma unroll
    for (int i = 1; i < kSteps; ++i) {
      wgmma::multiply<kType, false>(sums, weights[i].upper, weights[i].lower,
                                    first + i * stride / 16);
    }
    wgmma::commit();
  }
  __device__ static void finish(wgmma::Results& sums) { wgmma::await(sums); }
};

}  // namespace staged

template <Encoding kEncoding>
ABBA_PER_FORMAT void wgmma_gemm(const gemm::Job& job, Queue queue, gemm::Tiling tiling) {
  using namespace staged;
  using S = Stage<Format<kEncoding>, gemm::kTileRows>;
  if constexpr (S::kIsDense) {
    if (tiling.x_tiles > 1) return launch_staged<WgmmaCore<2, 232, 40>, S, 3>(job, queue, tiling);
  }
  launch_staged<WgmmaCore<3, 160, 32>, S, 1>(job, queue, tiling);
}

void wgmma_gemm(const gemm::Job& job, Queue queue, gemm::Tiling tiling) {
  staged::pack_x(job, queue);
  with_format(job.gemv.weights.encoding, "weights.encoding",
              [&]<staged::Multiplied F>(F) { wgmma_gemm<F::kEncoding>(job, queue, tiling); });
}

}  // namespace abba::cuda
