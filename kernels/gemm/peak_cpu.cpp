#include <omp.h>

#include "kernels/common/simd.hpp"
#include "kernels/gemm/peak.hpp"

namespace abba::cpu {

int64_t multiply_at_peak(Queue /*queue*/) {
  constexpr int kSums = 12;  // more than a core has multiply-adds in flight
  constexpr int kRounds = 1 << 14;
  // Threads claim tasks, as in a GEMV, so that a slow core holds up no other.
  const int tasks = 64 * omp_get_max_threads();
#pragma omp parallel for schedule(dynamic)
  for (int task = 0; task < tasks; ++task) {
    Vector sums[kSums];
    for (int i = 0; i < kSums; ++i) sums[i] = splat(static_cast<float>(task + i));
    for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
      for (Vector& sum : sums) sum = hn::MulAdd(sum, splat(-0.9999F), splat(0.37F));
    }
    Vector all = zeros();
#pragma GCC unroll 12
    for (const Vector& sum : sums) all = hn::Add(all, sum);
    asm volatile("" : : "g"(total(all)));  // keeps the sums alive
  }
  return int64_t{2} * kLanes * kSums * kRounds * tasks;
}

}  // namespace abba::cpu
