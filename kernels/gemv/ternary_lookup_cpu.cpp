// The ternary GEMV by table look-up, on AVX-512. Two neighbouring columns have 16 possible
// contributions, which fill one vector; a permute by four bits of codes picks them for 16 rows.
// Only the functions marked for AVX-512 use it, so what this file shares with others runs without
// it.

#include <span>

#include "kernels/common/require.hpp"
#include "kernels/gemv/panels_cpu.hpp"

#ifdef __x86_64__

#include <immintrin.h>

namespace abba::cpu {
namespace {

// Weights are asked into the L2 from afar, and into the L1, which the tables need, only from near.
constexpr int kNearBytes = 256;
// The unmasked intrinsics draw a false warning of an uninitialized value from GCC 12.
constexpr __mmask16 kAllLanes = 0xFFFF;

struct alignas(64) Table {
  float sums[panel::kRows];  // by first code + 4 * second code
};

[[gnu::target("avx512f")]] void tabulate(Input x, std::span<Table> tables) {
  const __m512 first = _mm512_setr_ps(-1, 0, 1, 2, -1, 0, 1, 2, -1, 0, 1, 2, -1, 0, 1, 2);
  const __m512 second = _mm512_setr_ps(-1, -1, -1, -1, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2);
  for (int64_t base = 0; base < std::ssize(tables); base += kPairs) {
    float values[kTernaryWeights];
    load_row(offset(x, 2 * base), kTernaryWeights, values);
    for (int64_t pair = 0; pair < kPairs; ++pair) {
      _mm512_store_ps(tables[base + pair].sums,
                      _mm512_fmadd_ps(first, _mm512_set1_ps(values[2 * pair]),
                                      second * _mm512_set1_ps(values[2 * pair + 1])));
    }
  }
}

std::span<const Table> tables_of(Input x, int blocks) {
  thread_local std::vector<Table> room;
  const int64_t count = int64_t{blocks} * kPairs;
  room.resize(std::max<size_t>(room.size(), count));
  const std::span tables(room.data(), count);
  tabulate(x, tables);
  return tables;
}

[[gnu::target("avx512f")]] __m512 look_up(const Table& table, __m512i codes) {
  return _mm512_maskz_permutexvar_ps(kAllLanes, codes, _mm512_load_ps(table.sums));
}

// The slots are panels here. They share each load of a table.
template <int kSlots>
[[gnu::target("avx512f,avx512bw")]] void multiply(const std::byte* (&weights)[kSlots],
                                                  std::span<const Table> tables, int64_t ahead,
                                                  float (&sums)[kSlots][panel::kRows]) {
  const __m512 one = _mm512_set1_ps(1);
  __m512 totals[kSlots] = {};
  for (const Table* table = tables.data(); table != tables.data() + tables.size();) {
    __m512 low[kSlots] = {};
    __m512 high[kSlots] = {};
#pragma GCC unroll 1
    for (int64_t word = 0; word < panel::kWords; ++word) {
      for (const std::byte* block : weights) {
        const std::byte* line = block + word * (panel::kBytes / panel::kWords);
        __builtin_prefetch(line + ahead, 0, 2);
        __builtin_prefetch(line + kNearBytes);
      }
      // A permute reads a lane's lowest four bits, so a load one byte on stands in for a shift.
#pragma GCC unroll 4
      for (int byte = 0; byte < 4; ++byte, table += 2) {
#pragma GCC unroll 4
        for (int i = 0; i < kSlots; ++i) {
          __m512i codes = _mm512_loadu_si512(weights[i] + word * panel::kWordBytes + byte);
          asm("" : "+v"(codes));  // or the compiler loads them twice
          const __m512i upper = _mm512_maskz_srli_epi32(kAllLanes, codes, 4);
          // One sum uses the multipliers, which would otherwise idle.
          low[i] += look_up(table[0], codes);
          high[i] = _mm512_fmadd_ps(look_up(table[1], upper), one, high[i]);
        }
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
      const auto* scales = reinterpret_cast<const __m256i*>(weights[i] + panel::kCodeBytes);
      totals[i] =
          _mm512_fmadd_ps(low[i] + high[i],
                          _mm512_maskz_cvtph_ps(kAllLanes, _mm256_loadu_si256(scales)), totals[i]);
      weights[i] += panel::kBytes;
    }
  }
  for (int i = 0; i < kSlots; ++i) _mm512_storeu_ps(sums[i], totals[i]);
}

}  // namespace

void ternary_lookup(const Gemv& gemv, Queue /*queue*/, int panels) {
  require(__builtin_cpu_supports("avx512bw"), "device cpu", "has no AVX-512");
  gemv_in_panels(gemv, panels, tables_of, [](auto&... arguments) { multiply(arguments...); });
}

}  // namespace abba::cpu

#endif
