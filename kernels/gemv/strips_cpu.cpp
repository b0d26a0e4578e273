// GEMVs of canonical weights on the CPU. A strip of weight rows shares each load of x.

#include "kernels/gemv/cpu.hpp"
#include "kernels/gemv/strips.hpp"

namespace abba::cpu {
namespace {

constexpr int64_t kLeastPrefetchBytes = 2048;

// The threads' loop is a function of its own, which must be flattened as its callers are.
template <int kStrip, class Multiply>
[[gnu::flatten]] void for_each_strip(const Gemv& gemv, const Multiply& multiply) {
  const int slots = slot_count(gemv, gemv.weights.rows);
#pragma omp parallel if (worth_threads(gemv))
#pragma omp for schedule(dynamic, tasks_a_claim(gemv, ceil_div(slots, kStrip))) nowait
  for (int first = 0; first < slots; first += kStrip) {
    for (int row = 0; row < gemv.rows; ++row) {
      float sums[kStrip];
      multiply(first, row, sums);
      store_slots(gemv, row, first, sums, kStrip);
    }
  }
}

// x in fp32, [row][col].
inline std::vector<float> widened(const Gemv& gemv) {
  const int64_t cols = gemv.weights.cols;
  std::vector<float> staged(gemv.rows * cols);
  for (int row = 0; row < gemv.rows; ++row) {
    load_row(row_of(gemv.x, row), gemv.weights.cols, &staged[row * cols]);
  }
  return staged;
}

template <int kStrip, Dense F>
void multiply_strips(const Gemv& gemv) {
  constexpr Scalar kType = F::kType;
  const int64_t cols = gemv.weights.cols;
  const std::vector<float> staged = widened(gemv);
  // To the same place in a later strip. Short rows share a page, where the hardware follows only
  // one.
  const int64_t strip_bytes = kStrip / slots_per_output(gemv) * cols * size_of(kType);
  const int64_t ahead = round_up(kLeastPrefetchBytes, strip_bytes);
  for_each_strip<kStrip>(gemv, [&](int first, int row, float* sums) {
    const float* x = &staged[row * cols];
    const std::byte* weights[kStrip];
    Vector even[kStrip];
    Vector odd[kStrip];
    for (int i = 0; i < kStrip; ++i) {
      weights[i] = slot_matrix(gemv, first + i).data +
                   clamped_index(gemv, first + i, gemv.weights.rows) * cols * size_of(kType);
      even[i] = odd[i] = zeros();
    }
    constexpr int kStep = 2 * kLanes;
    int64_t col = 0;
    for (; col + kStep <= cols; col += kStep) {
#pragma GCC unroll 4
      for (int i = 0; i < kStrip; ++i) {
        __builtin_prefetch(weights[i] + col * size_of(kType) + ahead);
        even[i] = hn::MulAdd(load_as<kType>(weights[i], col), load(x + col), even[i]);
        odd[i] =
            hn::MulAdd(load_as<kType>(weights[i], col + kLanes), load(x + col + kLanes), odd[i]);
      }
    }
    for (int i = 0; i < kStrip; ++i) {
      sums[i] = total(hn::Add(even[i], odd[i]));
      for (int64_t tail = col; tail < cols; ++tail) {
        sums[i] = std::fma(load_scalar(weights[i], kType, tail), x[tail], sums[i]);
      }
    }
  });
}

// A block's codes are consecutive fields of 32 bytes, which x is staged to meet.
template <int kStrip, class F>
requires(F::kKind == EncodingKind::affine) void multiply_strips(const Gemv& gemv) {
  using Packed = PackedX<F::kCodeBits>;
  const int64_t groups = gemv.weights.cols / F::kWeights;
  auto staged = Packed::stage(gemv);
  if (gemv.group_sums != nullptr) {
    for (size_t i = 0; i < staged.size(); ++i) {
      std::fill_n(staged[i].sums, Packed::kWords, 0.0F);
      staged[i].sums[0] = gemv.group_sums[i];
    }
  }
  for_each_strip<kStrip>(gemv, [&](int first, int row, float* sums) {
    Vector partial[kStrip];
    std::fill_n(partial, kStrip, zeros());
    for (int64_t group = 0; group < groups; ++group) {
      const auto& x = staged[row * groups + group];
#pragma GCC unroll 4
      for (int i = 0; i < kStrip; ++i) {
        const Matrix& matrix = slot_matrix(gemv, first + i);
        const int64_t at = clamped_index(gemv, first + i, matrix.rows) * groups + group;
        const Vector scale = splat_as<F::kType>(F::scale_at(matrix, at, 0));
        const Vector bias = splat_as<F::kType>(F::scale_at(matrix, at, 1));
        for (int word = 0; word < Packed::kWords; word += kLanes) {
          const Vector codes = Packed::dot(F::codes_at(matrix, at), x, word);
          partial[i] = hn::MulAdd(codes, scale, hn::MulAdd(load(&x.sums[word]), bias, partial[i]));
        }
      }
    }
    std::transform(partial, partial + kStrip, sums, total);
  });
}

// A vector of the codes in these bytes, less the zero code.
template <class F>
Vector code_values(const uint8_t* bytes) {
  static_assert(F::kCodeBits == 8, "a block format's codes() gives bytes");
  const auto codes =
      hn::LoadU(hn::Rebind<int8_t, Floats>(), reinterpret_cast<const int8_t*>(bytes));
  if constexpr (F::kFloatCodes) {
    const auto shifted = hn::ShiftLeft<7>(hn::PromoteTo(hn::RebindToSigned<Halves>(), codes));
    return widen<Scalar::f16>(hn::And(hn::BitCast(Halves(), shifted), hn::Set(Halves(), 0xBF80)));
  } else {
    using Signed = hn::RebindToSigned<Floats>;
    return hn::ConvertTo(Floats(),
                         hn::Sub(hn::PromoteTo(Signed(), codes), hn::Set(Signed(), F::kZeroCode)));
  }
}

// Adds the product of the group of weights from `first` on of a block. `x_sum` has the group's sum
// of x, spread over the lanes.
template <class F>
Vector add_group(Vector sum, const Matrix& matrix, int64_t block, int first, const float* x,
                 Vector x_sum) {
  Vector dot = zeros();
#pragma GCC unroll 8
  for (int j = first; j < first + F::kGroup; j += 8) {
    const uint64_t codes = F::codes(matrix, block, j);
    for (int lane = 0; lane < 8; lane += kLanes) {
      dot = hn::MulAdd(code_values<F>(reinterpret_cast<const uint8_t*>(&codes) + lane),
                       load(x + j + lane), dot);
    }
  }
  const Scaling scaling = F::scaling(matrix, block, first);
  if constexpr (F::kHasBias) sum = hn::MulAdd(x_sum, splat(scaling.bias), sum);
  return hn::MulAdd(dot, splat(scaling.scale), sum);
}

template <int kStrip, class F>
requires(F::kKind == EncodingKind::block) void multiply_strips(const Gemv& gemv) {
  const int64_t blocks = gemv.weights.cols / F::kWeights;
  const int64_t ahead =
      round_up(kLeastPrefetchBytes, kStrip / slots_per_output(gemv) * blocks * F::kBytes);
  const std::vector<float> staged = widened(gemv);
  for_each_strip<kStrip>(gemv, [&](int first, int row, float* sums) {
    Matrix rows[kStrip];  // each begins at its own row
    Vector partial[kStrip];
    for (int i = 0; i < kStrip; ++i) {
      const Matrix& matrix = slot_matrix(gemv, first + i);
      const int64_t before = clamped_index(gemv, first + i, matrix.rows) * blocks;
      rows[i] = {.data = F::block_at(matrix, before),
                 .scales = matrix.scales + before * F::kScaleBytes};
      partial[i] = zeros();
    }
    for (int64_t block = 0; block < blocks; ++block) {
      const float* x = &staged[(row * blocks + block) * F::kWeights];
      for (int group = 0; group < F::kWeights; group += F::kGroup) {
        Vector x_sum = zeros();
        for (int j = 0; F::kHasBias && j < F::kGroup; j += kLanes) {
          x_sum = hn::Add(x_sum, load(x + group + j));
        }
#pragma GCC unroll 4
        for (int i = 0; i < kStrip; ++i) {
          __builtin_prefetch(F::block_at(rows[i], block) + group * F::kBytes / F::kWeights + ahead);
          partial[i] = add_group<F>(partial[i], rows[i], block, group, x, x_sum);
        }
      }
    }
    std::transform(partial, partial + kStrip, sums, total);
  });
}

}  // namespace

template <Encoding kEncoding>
ABBA_PER_FORMAT void gemv_strips(const Gemv& gemv, Queue /*queue*/, int strip) {
  using F = Format<kEncoding>;
  strip == 2 ? multiply_strips<2, F>(gemv) : multiply_strips<4, F>(gemv);
}

void gemv_strips(const Gemv& gemv, Queue queue, int strip) {
  with_strips(gemv, strip, [&]<class F>(F) { gemv_strips<F::kEncoding>(gemv, queue, strip); });
}

}  // namespace abba::cpu
