#pragma once

// The tensor cores' product of 16 rows by 8 columns, over 16 terms. No column's result depends on
// another's or on its place: that is what keeps a row of x's bits at any batch size.
//
// Lane l supplies four terms of rows l/4 ("upper") and l/4 + 8 ("lower") and of column l/4, and
// receives the sums of both rows for columns 2(l mod 4) and the next.

#include "kernels/common/memory.cuh"

namespace abba::cuda {

inline constexpr int kMmaColumns = 8;

struct Sums {
  float upper[2] = {};
  float lower[2] = {};
};

#define ABBA_MMA(type)                                                                     \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                               \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"               \
      : "+f"(sums.upper[0]), "+f"(sums.upper[1]), "+f"(sums.lower[0]), "+f"(sums.lower[1]) \
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(x.x), "r"(x.y))

template <Scalar kType>
__device__ void mma(Sums& sums, uint2 upper, uint2 lower, uint2 x) {
  if constexpr (kType == Scalar::f16) {
    ABBA_MMA("f16");
  } else {
    ABBA_MMA("bf16");
  }
}

#undef ABBA_MMA

template <Scalar kType>
inline constexpr uint32_t kOnes = kType == Scalar::f16 ? 0x3C003C00 : 0x3F803F80;

// a * b + c for both 16-bit values of a word, each rounded once.
template <Scalar kType>
__device__ uint32_t fma_pair(uint32_t a, uint32_t b, uint32_t c) {
  if constexpr (kType == Scalar::f16) {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  }
  return a;
}

// Four matrices of 8 x 8 16-bit values in shared memory. Lane l gives the address of row l mod 8 of
// matrix l / 8, and gets from each two neighbours of row l / 4; or if kTransposed, of that column.
template <bool kTransposed>
__device__ uint4 load_matrices(const void* row) {
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(row));
  uint4 words;
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(address)
                 : "memory");
  }
  return words;
}

__device__ inline uint2 first_half(const uint4& words) { return {words.x, words.y}; }
__device__ inline uint2 second_half(const uint4& words) { return {words.z, words.w}; }

}  // namespace abba::cuda
