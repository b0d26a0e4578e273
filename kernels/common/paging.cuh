#pragma once

// The device's second defence, for what the host cannot see: it traps rather than stray.

#include "kernels/common/paging.hpp"

namespace abba::cuda {

__device__ inline int checked_position(const Batch& batch, int row) {
  const int start = batch.start[row / batch.tokens];
  if (start < 0 || start > batch.limit - batch.tokens) __trap();
  return start + row % batch.tokens;
}

// What an earlier kernel may still be writing. It can be stale, so nothing that it steers may be
// used until it has been checked. The load bypasses the L1, where a stale line must not be left.
__device__ inline int guess(const int32_t* value) {
  int seen;
  asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(seen) : "l"(value));
  return seen;
}

// Always one that the page table and the RoPE tables cover.
__device__ inline int guessed_position(const Batch& batch, int row) {
  const int start = guess(batch.start + row / batch.tokens);
  return max(0, min(start, batch.limit - batch.tokens)) + row % batch.tokens;
}

__device__ inline int checked_page(const Pool& pool, const int32_t* pages, int position) {
  const int page = pages[position / kPageSlots];
  if (!pool.holds(page)) __trap();
  return page;
}

}  // namespace abba::cuda
