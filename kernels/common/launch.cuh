#pragma once

// Launching a kernel, and its two sides of programmatic dependent launch.
//
// Kernels are in named namespaces: nvcc puts the file's path into an unnamed one's symbols, and so
// into the fingerprint.

#include <cuda_runtime.h>

#include <algorithm>

#include "kernels/common/cuda_error.hpp"
#include "kernels/common/require.hpp"

namespace abba::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = ~0U;

// A block that waits for another traps after so many polls, which take many seconds.
inline constexpr int kMostPolls = 1 << 25;

struct Geometry {
  dim3 grid;
  int threads;
  int64_t shared_bytes = 0;
};

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), Geometry geometry, Queue queue,
            const Arguments&... arguments) {
  constexpr int kSharedWithoutAsking = 48 << 10;
  if (geometry.shared_bytes > kSharedWithoutAsking) {
    // Only ever raised: a graph that is still alive may hold a larger launch of this kernel.
    cudaFuncAttributes current{};
    ABBA_CUDA(cudaFuncGetAttributes, &current, kernel);
    ABBA_CUDA(cudaFuncSetAttribute, kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
              std::max(current.maxDynamicSharedSizeBytes,
                       narrow<int>(geometry.shared_bytes, "shared memory")));
  }
  cudaLaunchAttribute attributes[2] = {};
  unsigned count = 0;
  if (queue.overlap) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (queue.max_shared) {
    attributes[count].id = cudaLaunchAttributePreferredSharedMemoryCarveout;
    attributes[count++].val.sharedMemCarveout = cudaSharedmemCarveoutMaxShared;
  }
  const cudaLaunchConfig_t config{.gridDim = geometry.grid,
                                  .blockDim = dim3(geometry.threads),
                                  .dynamicSmemBytes = static_cast<size_t>(geometry.shared_bytes),
                                  .stream = stream_of(queue),
                                  .attrs = attributes,
                                  .numAttrs = count};
  ABBA_CUDA(cudaLaunchKernelEx, &config, kernel, arguments...);
}

inline int current_attribute(cudaDeviceAttr attribute) {
  int index = 0;
  int value = 0;
  ABBA_CUDA(cudaGetDevice, &index);
  ABBA_CUDA(cudaDeviceGetAttribute, &value, attribute, index);
  return value;
}

inline int current_multiprocessors() { return current_attribute(cudaDevAttrMultiProcessorCount); }

// Blocks for a grid-stride loop over `items`.
inline unsigned blocks_for(int64_t items, int threads) {
  return static_cast<unsigned>(std::clamp<int64_t>(ceil_div<int64_t>(items, threads), 1, 1 << 16));
}

template <class Visit>
__device__ void grid_stride(int64_t items, const Visit& visit) {
  for (int64_t item = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; item < items;
       item += int64_t{gridDim.x} * blockDim.x) {
    visit(item);
  }
}

// Lets the next kernel start, and fetch its weights, while this one runs.
__device__ inline void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Only weights, what earlier steps left (recurrent state and keys) and guesses (paging.cuh) may be
// read before this, and only a kernel's own recurrent state written. Every kernel must reach it,
// even with no inputs: its successor takes its end as the end of everything before it.
__device__ inline void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// __syncthreads() for the block's first warps alone.
template <int kThreads>
__device__ void sync_first_threads() {
  asm volatile("bar.sync 1, %0;" ::"n"(kThreads) : "memory");
}

__device__ inline int lane_id() { return threadIdx.x % kWarp; }
// The shuffle tells the compiler that the whole warp shares the value.
__device__ inline int warp_id() { return __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0); }

// Every lane gets the same bits: the sum over its aligned group of `kLanes`.
template <int kLanes = kWarp>
__device__ float warp_sum(float value) {
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

}  // namespace abba::cuda
