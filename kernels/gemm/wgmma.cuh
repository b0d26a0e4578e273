#pragma once

// Hopper's product of 64 rows, from the registers of four consecutive warps, by 64 columns in
// shared memory, over 16 terms. Each warp holds what 8 mmas would give it, with the same bits. Only
// code for sm_90a may call these.

#include "kernels/common/bulk_copy.cuh"
#include "kernels/common/mma.cuh"

namespace abba::cuda::wgmma {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool kCompiled = true;
#else
inline constexpr bool kCompiled = false;
#endif

inline constexpr int kColumns = 64;
using Results = Sums[kColumns / kMmaColumns];

// Of columns that lie [half of the terms][column][8 terms], with no swizzle.
__device__ inline uint64_t descriptor_of(const void* columns) {
  constexpr uint64_t kToOtherHalf = kColumns;  // both in units of 16 bytes
  constexpr uint64_t kToNextEight = 8;
  return kToNextEight << 32 | kToOtherHalf << 16 | shared_address(columns) >> 4 & 0x3FFF;
}

// Between writing registers and the first product that reads them.
__device__ inline void fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all committed products. No read of `results` can be moved above it.
__device__ inline void await(Results& results) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (Sums& sums : results) {
    asm volatile(""
                 : "+f"(sums.upper[0]), "+f"(sums.upper[1]), "+f"(sums.lower[0]),
                   "+f"(sums.lower[1])::"memory");
  }
}

#define ABBA_FOUR(as, j) \
  as(results[j].upper[0]), as(results[j].upper[1]), as(results[j].lower[0]), as(results[j].lower[1])
#define ABBA_WGMMA(type, as, adds)                                                             \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, " adds                                    \
               ", 0;"                                                                          \
               " wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type                    \
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, " \
               "%17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31},"   \
               " {%32, %33, %34, %35}, %36, adds, 1, 1, 0; }"                                  \
               : ABBA_FOUR(as, 0), ABBA_FOUR(as, 1), ABBA_FOUR(as, 2), ABBA_FOUR(as, 3),       \
                 ABBA_FOUR(as, 4), ABBA_FOUR(as, 5), ABBA_FOUR(as, 6), ABBA_FOUR(as, 7)        \
               : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "l"(descriptor))

// Starts to add the product to `results`, or if kFresh to zeros.
template <Scalar kType, bool kFresh>
__device__ void multiply(Results& results, uint2 upper, uint2 lower, uint64_t descriptor) {
  if constexpr (kType == Scalar::f16 && kFresh) {
    ABBA_WGMMA("f16", "=f", "0");
  } else if constexpr (kType == Scalar::f16) {
    ABBA_WGMMA("f16", "+f", "1");
  } else if constexpr (kFresh) {
    ABBA_WGMMA("bf16", "=f", "0");
  } else {
    ABBA_WGMMA("bf16", "+f", "1");
  }
}

#undef ABBA_WGMMA
#undef ABBA_FOUR

// Four warps give up registers, or wait for those that others gave up.
template <int kRegisters>
__device__ void keep_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
__device__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

}  // namespace abba::cuda::wgmma
