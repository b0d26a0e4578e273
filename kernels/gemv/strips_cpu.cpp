// Dense and affine GEMVs on the CPU. A strip of weight rows shares each load of x.

#include "kernels/common/require.hpp"
#include "kernels/gemv/cpu.hpp"

namespace abba::cpu {
namespace {

constexpr int64_t kLeastPrefetchBytes = 2048;

template <int kStrip, class Multiply>
void for_each_strip(const Gemv& gemv, const Multiply& multiply) {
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

template <int kStrip, Scalar kType>
void dense(const Gemv& gemv) {
  const int64_t cols = gemv.weights.cols;
  std::vector<float> staged(gemv.rows * cols);
  for (int row = 0; row < gemv.rows; ++row) {
    load_row(row_of(gemv.x, row), gemv.weights.cols, &staged[row * cols]);
  }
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

template <int kStrip, Scalar kType>
void affine(const Gemv& gemv) {
  using Packed = PackedX<4>;
  const int64_t groups = gemv.weights.cols / kAffineWeights;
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
      const Packed::Block& x = staged[row * groups + group];
#pragma GCC unroll 4
      for (int i = 0; i < kStrip; ++i) {
        const Matrix& matrix = slot_matrix(gemv, first + i);
        const int64_t at = clamped_index(gemv, first + i, matrix.rows) * groups + group;
        const Vector scale = splat_as<kType>(matrix.scales + 2 * at);
        const Vector bias = splat_as<kType>(matrix.biases + 2 * at);
        for (int word = 0; word < Packed::kWords; word += kLanes) {
          const Vector codes = Packed::dot(matrix.data + at * kAffineBytes, x, word);
          partial[i] = hn::MulAdd(codes, scale, hn::MulAdd(load(&x.sums[word]), bias, partial[i]));
        }
      }
    }
    std::transform(partial, partial + kStrip, sums, total);
  });
}

template <int kStrip>
void multiply(const Gemv& gemv) {
  switch (gemv.weights.encoding) {
    case Encoding::f32: return dense<kStrip, Scalar::f32>(gemv);
    case Encoding::f16: return dense<kStrip, Scalar::f16>(gemv);
    case Encoding::bf16: return dense<kStrip, Scalar::bf16>(gemv);
    case Encoding::affine4_f16: return affine<kStrip, Scalar::f16>(gemv);
    case Encoding::affine4_bf16: return affine<kStrip, Scalar::bf16>(gemv);
    default: refuse("weights.encoding", "is neither dense nor affine");
  }
}

}  // namespace

void gemv_strips(const Gemv& gemv, Queue /*queue*/, int strip) {
  check(gemv, Order::canonical);
  require(strip == 2 || strip == 4, "strip", "is neither 2 nor 4");
  strip == 2 ? multiply<2>(gemv) : multiply<4>(gemv);
}

}  // namespace abba::cpu
