#pragma once

// Mailboxes, through which blocks that are resident at once hand one another results.
//
// A mailbox starts as zeros, and gets the complement of each word of results. No arithmetic gives a
// word of all ones, since the GPU's NaNs have no sign. So a word that is not zero has arrived, and
// is all that its reader wants: no flag stands for other data, and relaxed accesses suffice.

#include "kernels/common/memory.cuh"

namespace abba::cuda {

__device__ inline void post(std::byte* at, uint32_t word) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(at), "r"(~word) : "memory");
}

__device__ inline void post(std::byte* at, const uint4& words) {
  asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(at), "r"(~words.x),
               "r"(~words.y), "r"(~words.z), "r"(~words.w)
               : "memory");
}

__device__ inline uint32_t load_relaxed_word(const std::byte* at) {
  uint32_t word;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(at) : "memory");
  return word;
}

__device__ inline uint4 load_relaxed(const std::byte* at) {
  uint4 words;
  asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(at)
               : "memory");
  return words;
}

__device__ inline bool has_arrived(const uint4& words) {
  return min(min(words.x, words.y), min(words.z, words.w)) != 0;
}

// A whole warp waits for the 16 bytes at each `address(i)`, and asks again only for what is
// missing. It gets zeros where not `exists(i)`, and traps rather than wait for ever for a block.
template <int kCount, class Exists, class Address>
__device__ void receive(uint4 (&words)[kCount], const Exists& exists, const Address& address) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    words[i] = exists(i) ? load_relaxed(address(i)) : uint4{~0U, ~0U, ~0U, ~0U};
  }
  for (int polls = 0;; ++polls) {
    bool missing[kCount];
    bool any = false;
#pragma unroll
    for (int i = 0; i < kCount; ++i) any |= missing[i] = !has_arrived(words[i]);
    if (!__any_sync(kAllLanes, any)) break;
    if (polls == kMostPolls) __trap();
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (missing[i]) words[i] = load_relaxed(address(i));
    }
  }
#pragma unroll
  for (uint4& word : words) word = {~word.x, ~word.y, ~word.z, ~word.w};
}

}  // namespace abba::cuda
