#pragma once

// What the CPU GEMVs share. 32 bytes of codes are eight words, a vector lane each; x is staged so
// that field j of every word meets its values in one vector, and needs a mask but no shift.

#include <omp.h>

#include <algorithm>
#include <vector>

#include "kernels/common/simd.hpp"
#include "kernels/gemv/slots.hpp"

namespace abba::cpu {

template <int kBits>
struct PackedX {
  static constexpr int kWords = 8;
  static constexpr int kFields = 32 / kBits;
  static constexpr int kHalf = kFields / 2;
  static constexpr int kWeights = kWords * kFields;

  struct Block {
    float fields[kFields][kWords];  // divided by the place value of the field in its half-word
    float sums[kWords];             // of the values that each word meets
  };

  // [row][block].
  static std::vector<Block> stage(const Gemv& gemv) {
    const int blocks = gemv.weights.cols / kWeights;
    std::vector<Block> staged(int64_t{gemv.rows} * blocks);
    Block* block = staged.data();
    for (int row = 0; row < gemv.rows; ++row) {
      for (int64_t first = 0; first < gemv.weights.cols; first += kWeights, ++block) {
        float values[kWeights];
        load_row(offset(row_of(gemv.x, row), first), kWeights, values);
        for (int field = 0; field < kFields; ++field) {
          const float place = 1.0F / static_cast<float>(1 << (field % kHalf * kBits));
          for (int word = 0; word < kWords; ++word) {
            block->fields[field][word] = values[word * kFields + field] * place;
            block->sums[word] += values[word * kFields + field];
          }
        }
      }
    }
    return staged;
  }

  // The sum of code * x over the words from `word` on, a word a lane.
  static Vector dot(const std::byte* codes, const Block& x, int64_t word) {
    using Signed = hn::RebindToSigned<Floats>;
    const auto bytes = hn::LoadU(hn::Repartition<uint8_t, Floats>(),
                                 reinterpret_cast<const uint8_t*>(codes) + 4 * word);
    const auto low = hn::BitCast(Signed(), bytes);
    const auto high = hn::ShiftRight<16>(low);
    Vector low_sum = zeros();
    Vector high_sum = zeros();
#pragma GCC unroll 8
    for (int field = 0; field < kHalf; ++field) {
      const auto mask = hn::Set(Signed(), ((1 << kBits) - 1) << (field * kBits));
      low_sum = hn::MulAdd(hn::ConvertTo(Floats(), hn::And(low, mask)),
                           load(&x.fields[field][word]), low_sum);
      high_sum = hn::MulAdd(hn::ConvertTo(Floats(), hn::And(high, mask)),
                            load(&x.fields[kHalf + field][word]), high_sum);
    }
    return hn::Add(low_sum, high_sum);
  }
};

// Writes a row's outputs from the sums of `count` slots from `first` on.
inline void store_slots(const Gemv& gemv, int row, int first, const float* sums, int count) {
  const int step = slots_per_output(gemv);
  count = std::min(count, slot_count(gemv, gemv.weights.rows) - first);
  for (int i = 0; i < count; i += step) {
    const int output = slot_index(gemv, first + i);
    store_scalar(row_of(gemv.y, row).data, gemv.y.type, output,
                 apply_epilogue(gemv, row, output, sums[i], sums[i + step - 1]));
  }
}

inline bool worth_threads(const Gemv& gemv) {
  return int64_t{gemv.weights.rows} * gemv.weights.cols > kParallelWork / gemv.rows;
}

// How many of a GEMV's `tasks` a thread claims at a time: few enough that one on a slow core holds
// up no other, and enough that its stream of weights is seldom broken.
inline int tasks_a_claim(const Gemv& gemv, int tasks) {
  constexpr int64_t kLeastBytes = 32 << 10;
  constexpr int kClaimsAThread = 16;
  const int threads = omp_get_num_threads();
  const int64_t bytes = data_bytes(gemv.weights) * slots_per_output(gemv);
  const auto claims = std::clamp<int64_t>(bytes / kLeastBytes / threads, 1, kClaimsAThread);
  return ceil_div(tasks, static_cast<int>(claims) * threads);
}

}  // namespace abba::cpu
