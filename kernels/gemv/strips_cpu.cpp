// GEMVs of canonical weights on the CPU. A strip of weight rows shares each load of x.

#include "kernels/gemv/cpu.hpp"
#include "kernels/gemv/strips.hpp"
#include "kernels/gemv/unpack_cpu.hpp"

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

// Goes through a strip's blocks with add_block(rows, block, x, sums). Each row of the strip has
// kSums sums, which are added at the end.
template <int kStrip, class F, int kSums, class AddBlock>
void multiply_blocks(const Gemv& gemv, const AddBlock& add_block) {
  const int64_t blocks = gemv.weights.cols / F::kWeights;
  const int64_t vectors = gemv.weights.cols / kLanes;
  const int64_t ahead =
      round_up(kLeastPrefetchBytes, kStrip / slots_per_output(gemv) * blocks * F::kBytes);
  std::vector<Vector> staged(gemv.rows * vectors);
  for (int row = 0; row < gemv.rows; ++row) {
    stage_columns(row_of(gemv.x, row), gemv.weights.cols, Arranged<F>, &staged[row * vectors]);
  }
  for_each_strip<kStrip>(gemv, [&](int first, int row, float* totals) {
    Matrix rows[kStrip];
    Vector sums[kStrip][kSums];
    for (int i = 0; i < kStrip; ++i) {
      rows[i] = row_of_slot<F>(gemv, first + i);
      for (Vector& sum : sums[i]) sum = zeros();
    }
    const Vector* x = &staged[row * vectors];
    for (int64_t block = 0; block < blocks; ++block, x += F::kWeights / kLanes) {
#pragma GCC unroll 4
      for (int i = 0; i < kStrip; ++i) {
        for (int byte = 0; byte < F::kBytes; byte += kLineBytes) {
          __builtin_prefetch(F::block_at(rows[i], block) + byte + ahead);
        }
      }
      add_block(rows, block, x, sums);
    }
#pragma GCC unroll 4
    for (int i = 0; i < kStrip; ++i) {
      totals[i] = total(kSums == 1 ? sums[i][0] : hn::Add(sums[i][0], sums[i][kSums - 1]));
    }
  });
}

template <int kStrip, ScalesSums F>
void multiply_strips(const Gemv& gemv) {
  multiply_blocks<kStrip, F, 1>(gemv, [](const Matrix* rows, int64_t block, const Vector* x,
                                         auto& sums) {
#pragma GCC unroll 4
    for (int i = 0; i < kStrip; ++i) {
      Vector dot = zeros();
#pragma GCC unroll 8
      for (int j = 0; j < F::kWeights; j += kLanes) {
        dot = hn::MulAdd(signed_bytes_at(F::codes_at(rows[i], block) + j), x[j / kLanes], dot);
      }
      sums[i][0] = hn::MulAdd(dot, splat_as<F::kType>(F::scale_at(rows[i], block, 0)), sums[i][0]);
    }
  });
}

// As with dense weights, the even vectors have one sum and the odd ones another.
template <int kStrip, ScalesWeights F>
void multiply_strips(const Gemv& gemv) {
  const Unpacker<F> unpacker;
  multiply_blocks<kStrip, F, 2>(
      gemv, [=](const Matrix* rows, int64_t block, const Vector* x, auto& sums) {
        typename Unpacker<F>::Block opened[kStrip];
#pragma GCC unroll 4
        for (int i = 0; i < kStrip; ++i) Unpacker<F>::open(rows[i], block, opened[i]);
        for_each_run<F>([&]<int kJ>() {
#pragma GCC unroll 4
          for (int i = 0; i < kStrip; ++i) {
            const Run weights = unpacker.template run<kJ>(opened[i]);
#pragma GCC unroll 4
            for (int v = 0; v < kRunVectors; ++v) {
              sums[i][v % 2] = hn::MulAdd(weights[v], x[kJ / kLanes + v], sums[i][v % 2]);
            }
          }
        });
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
