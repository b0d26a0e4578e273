#include <algorithm>

#include "kernels/common/require.hpp"
#include "kernels/common/simd.hpp"
#include "kernels/sample/rank.hpp"

namespace abba::cpu {
namespace {

uint64_t best_rank(const Sample& sample, const float* logits, int position, int first, int end) {
  uint64_t best = 0;
  for (; first < end; first += kLanes) {
    // A greedy choice passes over logits that are no better than the best so far.
    if (sample.temperature <= 0 && best != 0 && first + kLanes <= end &&
        hn::AllTrue(Floats(), hn::Le(load(logits + first), splat(logits[token_of(best)])))) {
      continue;
    }
    for (int token = first; token < std::min(first + kLanes, end); ++token) {
      best = std::max(best, rank_of(sample, logits[token], position, token));
    }
  }
  return best;
}

}  // namespace

void sample_parts(const Sample& sample, Queue /*queue*/, int parts) {
  check(sample);
  require_within(parts, 1, kMaxSampleParts, "parts");
  const int length = ceil_div(sample.vocabulary, parts);
#pragma omp parallel for collapse(2) schedule(static) if (sample.rows * parts > 1)
  for (int64_t row = 0; row < sample.rows; ++row) {
    for (int part = 0; part < parts; ++part) {
      const float* logits = sample.logits + row * sample.vocabulary;
      const int position = sample.positions[row] + sample.advance;
      const int end = std::min((part + 1) * length, sample.vocabulary);
      sample.scratch[row * parts + part] = best_rank(sample, logits, position, part * length, end);
    }
  }
  for (int64_t row = 0; row < sample.rows; ++row) {
    const uint64_t* ranks = &sample.scratch[row * parts];
    sample.tokens[row] = token_of(*std::max_element(ranks, ranks + parts));
    sample.positions[row] += sample.advance;
  }
}

}  // namespace abba::cpu
