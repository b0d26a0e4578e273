#pragma once

// Hopper's bulk copies from global to shared memory, and the barriers that report their arrival.
// Addresses and sizes are multiples of 16 bytes. Earlier architectures have the barriers, and their
// code for the copies traps.
//
// A load from shared memory can still be waiting when a later arrival is seen, and a copy can then
// overtake it. So a warp frees a buffer only after it has used all that it loaded from there, or
// else the copier calls show_barriers_to_copies() first.

#include <cstdint>

#include "kernels/common/views.hpp"

namespace abba::cuda {

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Weights are read once, so they are the first to leave the L2. Otherwise they would push out the
// small kernels' code and tables.
__device__ inline uint64_t evict_first() {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  return policy;
}

// As __pipeline_memcpy_async(), for what is read once. In some kernels CUDA 13.0 assembles it with
// an odd-numbered descriptor, which is an illegal instruction, so no default variant uses it.
__device__ inline void copy_16_bytes_read_once(void* to, const void* from) {
  asm volatile(
      "cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
      "l"(from), "l"(evict_first())
      : "memory");
}

// Likewise asynchronous. Unless it is `present`, `from` is not read.
__device__ inline void copy_16_bytes_or_zeros(void* to, const void* from, bool present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(present ? 16 : 0)
               : "memory");
}

// Each phase of the barrier ends after `arrivals`, and after the bytes that they expected.
__device__ inline void init_counting_barrier(uint64_t* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(arrivals)
               : "memory");
}

// It releases this thread's writes to whoever sees the phase end.
__device__ inline void arrive(uint64_t* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

// Arrives once this thread's earlier __pipeline_memcpy_async() copies have.
__device__ inline void arrive_after_copies(uint64_t* barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

__device__ inline bool has_phase_ended(uint64_t* barrier, int phase) {
  uint32_t ended;
  asm volatile(
      "{ .reg .pred done; mbarrier.test_wait.parity.shared::cta.b64 done, [%1], %2;"
      " selp.u32 %0, 1, 0, done; }"
      : "=r"(ended)
      : "r"(shared_address(barrier)), "r"(phase & 1)
      : "memory");
  return ended != 0;
}

#if __CUDA_ARCH__ >= 900

__device__ inline void show_barriers_to_copies() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void expect_bytes(uint64_t* barrier, int bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
      "r"(bytes)
      : "memory");
}

__device__ inline void bulk_copy(void* to, const void* from, int bytes, uint64_t* barrier) {
  asm volatile(
  // On sm_120 the cluster form is a call into the driver, which is reported to reserve gigabytes.
  // The block form needs CUDA 12.8, as these architectures do.
#if __CUDA_ARCH__ >= 1000
      "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.L2::cache_hint"
#else
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
#endif
      " [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(barrier)), "l"(evict_first())
      : "memory");
}

// For what other blocks read too, which should stay in the L2. Only code for sm_90 uses it.
__device__ inline void bulk_copy_to_reuse(void* to, const void* from, int bytes,
                                          uint64_t* barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(barrier))
      : "memory");
}

__device__ inline void bulk_prefetch(const void* from, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(from),
               "r"(bytes), "l"(evict_first()));
}

// `phase` counts the times that the barrier has completed before. Only its parity is kept, so it
// must be the current phase or the last. Phase -1 has always ended.
__device__ inline void await_phase(uint64_t* barrier, int phase = 0) {
  uint32_t arrived = 0;
  while (arrived == 0) {
    asm volatile(
        "{ .reg .pred done; mbarrier.try_wait.parity.shared::cta.b64 done, [%1], %2;"
        " selp.u32 %0, 1, 0, done; }"
        : "=r"(arrived)
        : "r"(shared_address(barrier)), "r"(phase & 1)
        : "memory");
  }
}

#else

__device__ inline void expect_bytes(uint64_t*, int) { __trap(); }
__device__ inline void bulk_copy(void*, const void*, int, uint64_t*) { __trap(); }
__device__ inline void bulk_copy_to_reuse(void*, const void*, int, uint64_t*) { __trap(); }
__device__ inline void await_phase(uint64_t* barrier, int phase = 0) {
  while (!has_phase_ended(barrier, phase)) continue;
}
__device__ inline void show_barriers_to_copies() { __trap(); }

__device__ inline void bulk_prefetch(const void*, int) { __trap(); }

#endif

// Prefetches this block's piece number `round`, if the blocks take pieces of `bytes` in turn.
__device__ inline void prefetch_share(const NextWeights& weights, int round, int bytes) {
  const int64_t first = (int64_t{round} * gridDim.x + blockIdx.x) * bytes;
  if (first + bytes <= weights.bytes) {
    bulk_prefetch(static_cast<const char*>(weights.data) + first, bytes);
  }
}

// A barrier that belongs to one thread, which asks for bytes; any thread may wait for them.
__device__ inline void init_barrier(uint64_t* barrier) {
  init_counting_barrier(barrier, 1);
  show_barriers_to_copies();
}

}  // namespace abba::cuda
