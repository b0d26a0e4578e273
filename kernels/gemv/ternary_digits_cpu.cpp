// The ternary GEMV by table look-up, on AVX2, whose only quick look-up is of bytes. A block of fp16
// values is a set of integers times a power of two, and so are the 16 possible contributions of two
// neighbouring columns. Each 7-bit digit of those has a table, from which a shuffle picks for 32
// rows. A block gets as many digits as its values need, so its integer sums are exact.

#include <array>
#include <bit>
#include <span>

#include "kernels/gemv/panels_cpu.hpp"

#ifdef __x86_64__

#include <immintrin.h>

namespace abba::cpu {
namespace {

constexpr int kDigitBits = 7;  // so that two add up within a byte
constexpr int kDigits = 4;
constexpr int kZeroEntry = 1 + 4 * 1;  // both weights are 0

// The top 28 bits of a block's contributions, or else what those left over.
struct alignas(64) Term {
  // By first code + 4 * second code. Each pair's entries are raised until the least is 0.
  uint8_t tables[kDigits][kPairs][16];
  int16_t raised[kDigits];  // by how much in all
  float unit;
  int lowest;  // digits below this one are all 0
  int block;
};

// In each half, vector i gets byte i of every word: first those of vector 0, and so on.
[[gnu::always_inline]] inline void transpose_bytes(__m256i (&vectors)[4]) {
  const __m256i by_byte = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
#pragma GCC unroll 4
  for (__m256i& vector : vectors) vector = _mm256_shuffle_epi8(vector, by_byte);
  const __m256i low[2] = {_mm256_unpacklo_epi32(vectors[0], vectors[1]),
                          _mm256_unpacklo_epi32(vectors[2], vectors[3])};
  const __m256i high[2] = {_mm256_unpackhi_epi32(vectors[0], vectors[1]),
                           _mm256_unpackhi_epi32(vectors[2], vectors[3])};
  vectors[0] = _mm256_unpacklo_epi64(low[0], low[1]);
  vectors[1] = _mm256_unpackhi_epi64(low[0], low[1]);
  vectors[2] = _mm256_unpacklo_epi64(high[0], high[1]);
  vectors[3] = _mm256_unpackhi_epi64(high[0], high[1]);
}

// Gives each digit of a word a byte.
__m256i spread_digits(__m256i words) {
#pragma GCC unroll 3
  for (int byte = 1; byte < kDigits; ++byte) {
    words = _mm256_add_epi32(words, words & _mm256_set1_epi32(-(1 << (8 * byte - 1))));
  }
  return words;
}

void tabulate(const int32_t* values, Term& term) {
  const __m256i codes = _mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3);
  const __m256i three = _mm256_set1_epi32(3);
  for (int64_t pair = 0; pair < kPairs; pair += 2) {
    const auto of_each_pair = [&](int column) {
      return _mm256_blend_epi32(_mm256_set1_epi32(values[2 * pair + column]),
                                _mm256_set1_epi32(values[2 * pair + column + 2]), 0xF0);
    };
    const __m256i first = of_each_pair(0);
    const __m256i second = of_each_pair(1);
    const __m256i negatives = _mm256_add_epi32(_mm256_min_epi32(first, _mm256_setzero_si256()),
                                               _mm256_min_epi32(second, _mm256_setzero_si256()));
    __m256i sums =
        _mm256_sub_epi32(_mm256_mullo_epi32(first, codes), _mm256_mullo_epi32(negatives, three));
    __m256i entries[kDigits];
#pragma GCC unroll 4
    for (__m256i& four : entries) {
      four = spread_digits(sums);
      sums = _mm256_add_epi32(sums, second);
    }
    transpose_bytes(entries);
#pragma GCC unroll 4
    for (int digit = 0; digit < kDigits; ++digit) {
      _mm256_store_si256(reinterpret_cast<__m256i*>(term.tables[digit][pair]), entries[digit]);
    }
  }
  for (int digit = term.lowest; digit < kDigits; ++digit) {
    int raised = 0;
#pragma GCC unroll 8
    for (const uint8_t* table : term.tables[digit]) raised += table[kZeroEntry];
    term.raised[digit] = static_cast<int16_t>(raised);
  }
}

// No pair's contributions are further apart than this. It is not finite if a value is not.
float widest_span(const float* values) {
  uint32_t widest = 0;  // as bits, which put NaN above every number
  for (int64_t pair = 0; pair < kPairs; ++pair) {
    const float span = std::abs(values[2 * pair]) + std::abs(values[2 * pair + 1]);
    widest = std::max(widest, std::bit_cast<uint32_t>(span));
  }
  return (3 + 0x1p-20F) * std::bit_cast<float>(widest);  // with room for rounding
}

// Moves what fits of `values` into `term`.
void take_term(float* values, float span, Term& term) {
  term.unit = std::ldexp(1.0F, std::ilogb(span) + 1 - kDigits * kDigitBits);
  const float unit = term.unit;
  const float inverse = 1 / unit;
  int32_t integers[kTernaryWeights];
  uint32_t bits = 0;
  for (int i = 0; i < kTernaryWeights; ++i) {
    integers[i] = static_cast<int32_t>(values[i] * inverse);
    values[i] -= static_cast<float>(integers[i]) * unit;
    bits |= integers[i];
  }
  term.lowest = std::countr_zero(bits) / kDigitBits;
  tabulate(integers, term);
}

// fp16 spans 40 bits, so a block has at most two terms. One of zeros has none.
std::span<const Term> terms_of(Input x, int blocks) {
  thread_local std::vector<Term> room;
  size_t count = 0;
  for (int block = 0; block < blocks; ++block) {
    float values[kTernaryWeights];
    load_row(offset(x, int64_t{block} * kTernaryWeights), kTernaryWeights, values);
    for (float span = widest_span(values); span != 0; span = widest_span(values)) {
      if (count == room.size()) room.emplace_back();
      Term& term = room[count++];
      term.block = block;
      if (!std::isfinite(span)) {
        term.unit = NAN;  // whatever its tables last held
        break;
      }
      take_term(values, span, term);
    }
  }
  return {room.data(), count};
}

// One digit's sums for 32 rows, in 16 bits each.
class DigitSums {
 public:
  DigitSums() = default;
  explicit DigitSums(int16_t raised)
      : both_(_mm256_set1_epi16(static_cast<int16_t>(-257 * raised))),
        odd_(_mm256_set1_epi16(static_cast<int16_t>(-raised))) {}

  void add(__m256i bytes) {
    both_ = _mm256_add_epi16(both_, bytes);
    odd_ = _mm256_add_epi16(odd_, _mm256_srli_epi16(bytes, 8));
    asm("" : "+x"(both_), "+x"(odd_));  // or the compiler reorders the sums, and spills them
  }

  [[nodiscard]] __m256i of_rows(bool odd) const {
    return odd ? odd_ : _mm256_sub_epi16(both_, _mm256_slli_epi16(odd_, 8));
  }

 private:
  __m256i both_{};  // the even rows' sums plus 256 times the odd rows', modulo 2^16
  __m256i odd_{};
};

__m256i look_up(const uint8_t* table, __m256i codes) {
  return _mm256_shuffle_epi8(
      _mm256_broadcastsi128_si256(_mm_load_si128(reinterpret_cast<const __m128i*>(table))), codes);
}

// The sums of one panel's even or odd rows, in units, rounded once.
[[gnu::always_inline]] inline __m256 join_digits(const DigitSums (&sums)[kDigits], int slot,
                                                 bool odd) {
  const auto two_digits = [&](int digit) {
    const __m256i low = sums[digit].of_rows(odd);
    const __m256i high = sums[digit + 1].of_rows(odd);
    return _mm256_cvtepi32_ps(_mm256_madd_epi16(
        slot == 0 ? _mm256_unpacklo_epi16(low, high) : _mm256_unpackhi_epi16(low, high),
        _mm256_set1_epi32(1 | 1 << (16 + kDigitBits))));
  };
  return _mm256_fmadd_ps(two_digits(2), _mm256_set1_ps(1 << 2 * kDigitBits), two_digits(0));
}

// Adds a term's products with two slots to their totals.
template <int kLowest>
void add_term(const Term& term, const std::byte* const* weights, int64_t ahead,
              float (*totals)[panel::kRows]) {
  const int64_t start = int64_t{term.block} * panel::kBytes;
  const std::byte* blocks[2] = {weights[0] + start, weights[1] + start};
  const __m256i nibble = _mm256_set1_epi8(15);
  DigitSums sums[kDigits];
#pragma GCC unroll 4
  for (int digit = kLowest; digit < kDigits; ++digit) sums[digit] = DigitSums(term.raised[digit]);
#pragma GCC unroll 1
  for (int64_t word = 0; word < panel::kWords; ++word) {
    __m256i codes[4];
#pragma GCC unroll 2
    for (int64_t slot = 0; slot < 2; ++slot) {
      __builtin_prefetch(blocks[slot] + word * (panel::kBytes / panel::kWords) + ahead);
      const auto* rows = reinterpret_cast<const __m256i*>(blocks[slot] + word * panel::kWordBytes);
      codes[2 * slot] = _mm256_loadu_si256(rows);
      codes[2 * slot + 1] = _mm256_loadu_si256(rows + 1);
    }
    transpose_bytes(codes);
#pragma GCC unroll 4
    for (int64_t byte = 0; byte < 4; ++byte) {
      const int64_t pair = 2 * (4 * word + byte);
      const __m256i low = codes[byte] & nibble;
      const __m256i high = _mm256_srli_epi16(codes[byte], 4) & nibble;
#pragma GCC unroll 4
      for (int digit = kLowest; digit < kDigits; ++digit) {
        sums[digit].add(_mm256_add_epi8(look_up(term.tables[digit][pair], low),
                                        look_up(term.tables[digit][pair + 1], high)));
      }
    }
  }
#pragma GCC unroll 2
  for (int slot = 0; slot < 2; ++slot) {
    const __m256 even = join_digits(sums, slot, false);
    const __m256 odd = join_digits(sums, slot, true);
    const Vector rows[2] = {{_mm256_unpacklo_ps(even, odd)}, {_mm256_unpackhi_ps(even, odd)}};
#pragma GCC unroll 2
    for (int64_t half = 0; half < 2; ++half) {
      const Vector scales = load_as<Scalar::f16>(blocks[slot] + panel::kCodeBytes, half * kLanes);
      float* total = totals[slot] + half * kLanes;
      store(hn::MulAdd(rows[half], hn::Mul(scales, splat(term.unit)), load(total)), total);
    }
  }
}

template <int kSlots>
void multiply(const std::byte* (&weights)[kSlots], std::span<const Term> terms, int64_t ahead,
              float (&sums)[kSlots][panel::kRows]) {
  constexpr std::array kAddTerm{add_term<0>, add_term<1>, add_term<2>, add_term<3>};
  for (float* of_slot : sums) std::fill_n(of_slot, panel::kRows, 0.0F);
  for (const Term& term : terms) {
    for (int i = 0; i < kSlots; i += 2) kAddTerm[term.lowest](term, weights + i, ahead, sums + i);
  }
}

}  // namespace

void ternary_digits(const Gemv& gemv, Queue /*queue*/, int panels) {
  gemv_in_panels(gemv, panels, terms_of, [](auto&... arguments) { multiply(arguments...); });
}

}  // namespace abba::cpu

#endif
