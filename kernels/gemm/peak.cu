#include "kernels/common/launch.cuh"
#include "kernels/common/mma.cuh"
#include "kernels/common/random.hpp"
#include "kernels/gemm/peak.hpp"
#include "kernels/gemm/wgmma.cuh"

namespace abba::cuda {
namespace peak {

constexpr int kThreads = 256;
constexpr int kBlocksAnSm = 2;
constexpr int kSums = 8;  // products of one warp in flight
constexpr int kRounds = 12288;

// Only there so that the products are used.
__device__ float sink;

// Four fp16 values of either sign, from 1/4 to 1. Zeros would draw less power, and so let the clock
// run faster than in any real product.
__device__ inline uint2 operand(int index) {
  const uint64_t bits = (random_bits(index, threadIdx.x) & 0x87FF87FF87FF87FF) + 0x3400340034003400;
  return {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32)};
}

__global__ void __launch_bounds__(kThreads, kBlocksAnSm) multiply_registers() {
  const uint2 upper = operand(kSums);
  const uint2 lower = operand(kSums + 1);
  uint2 x[kSums];
  Sums sums[kSums];
#pragma unroll
  for (int i = 0; i < kSums; ++i) x[i] = operand(i);
#pragma unroll 4
  for (int round = 0; round < kRounds; ++round) {
#pragma unroll
    for (int i = 0; i < kSums; ++i) mma<Scalar::f16>(sums[i], upper, lower, x[i]);
  }
  float all = 0;
#pragma unroll
  for (const Sums& sum : sums) all += sum.upper[0] + sum.upper[1] + sum.lower[0] + sum.lower[1];
  if (all == 0) sink = all;
}

__global__ void __launch_bounds__(kThreads, kBlocksAnSm) multiply_shared_columns() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ alignas(128) uint2 columns[kThreads];
  static_assert(sizeof columns == wgmma::kColumns * 16 * 2);
  columns[threadIdx.x] = operand(0);
  show_barriers_to_copies();  // the same fence shows them to the tensor cores
  __syncthreads();
  const uint2 upper = operand(kSums);
  const uint2 lower = operand(kSums + 1);
  constexpr int kInFlight = 16;
  const uint64_t descriptor = wgmma::descriptor_of(columns);
  wgmma::Results sums;
#pragma unroll 1
  for (int round = 0; round < kRounds; round += kInFlight) {
    wgmma::fence();
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      wgmma::multiply<Scalar::f16, false>(sums, upper, lower, descriptor);
    wgmma::commit();
    wgmma::await(sums);
  }
  if (sums[0].upper[0] == 0) sink = 0;
#else
  __trap();
#endif
}

}  // namespace peak

int64_t multiply_at_peak(Queue queue, bool wgmma) {
  constexpr int64_t kOperationsOfAnMma = 2 * 16 * kMmaColumns * 16;
  const int blocks = peak::kBlocksAnSm * current_multiprocessors();
  launch(wgmma ? peak::multiply_shared_columns : peak::multiply_registers,
         {static_cast<unsigned>(blocks), peak::kThreads}, Queue{.stream = queue.stream});
  return kOperationsOfAnMma * peak::kSums * peak::kRounds * blocks * (peak::kThreads / kWarp);
}

}  // namespace abba::cuda
