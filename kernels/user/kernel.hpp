#pragma once

// What a user's kernel has without including anything (docs/your-kernel.md). NVRTC, nvcc and the
// host's compiler all read this, but abba's own programs never do.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/common/activation.hpp"
#include "kernels/common/scalar.hpp"
#include "kernels/user/launch.hpp"

#ifndef __CUDACC__
#include "kernels/common/scalar.cpp"  // so that its conversions are inlined
#endif

namespace abba {

// 16 bits that convert to and from float, rounding to nearest.
template <Scalar kType>
struct Half {
  uint16_t bits;

  Half() = default;
#ifdef __CUDACC__
  __device__ Half(float value) {
    if constexpr (kType == Scalar::f16) {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    } else {
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    }
  }
  __device__ operator float() const {
    float value = __uint_as_float(uint32_t{bits} << 16);
    if constexpr (kType == Scalar::f16) asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#else
  Half(float value) { store_scalar(&bits, kType, 0, value); }
  operator float() const { return load_scalar(&bits, kType, 0); }
#endif
};

}  // namespace abba

using f32 = float;
using f16 = abba::Half<abba::Scalar::f16>;
using bf16 = abba::Half<abba::Scalar::bf16>;
struct Arguments;

#ifdef __CUDACC__

#define ABBA_KERNEL extern "C" __global__
#define ABBA_LAUNCHES(...)                                       \
  extern "C" {                                                   \
  __device__ abba::user::Launch abba_launches[] = {__VA_ARGS__}; \
  }

namespace abba {

__device__ inline void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// A launch that overlaps may read only weights and recurrent state before this, and write nothing.
__device__ inline void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Every thread of the warp, or of the block, calls these and gets the same bits.
__device__ inline float warp_sum(float value) {
  for (int apart = 16; apart > 0; apart /= 2) value += __shfl_xor_sync(~0U, value, apart);
  return value;
}

__device__ inline float block_sum(float value) {
  __shared__ float of_warp[32];
  const unsigned lane = threadIdx.x % 32;
  value = warp_sum(value);
  __syncthreads();  // an earlier sum may still be read
  if (lane == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_sum(lane < blockDim.x / 32 ? of_warp[lane] : 0);
}

}  // namespace abba

#else

void kernel(const Arguments& a);

extern "C" __attribute__((visibility("default"))) void ABBA_ENTRY(const void* arguments) {
  kernel(*static_cast<const Arguments*>(arguments));
}

#endif
