// GEMVs of canonical weights on the scalar cores. A warp takes a strip of weight rows through all
// of k, 8 weights a lane at a time, for one row of x or for four.

#include "kernels/gemv/strips.hpp"
#include "kernels/gemv/warp_sums.cuh"
#include "kernels/gemv/weight_octet.cuh"

namespace abba::cuda {
namespace strips {

constexpr int kThreads = 128;

// This lane's share of its group's sum of x.
template <class F>
__device__ float share_of_sum(const Gemv& gemv, int row, int col, const Octet& x) {
  if (gemv.group_sums != nullptr) {
    const int64_t group = (int64_t{row} * gemv.weights.cols + col) / F::kGroup;
    return col % F::kGroup == 0 ? gemv.group_sums[group] : 0;
  }
  return sum_of(x);
}

template <class F, int kStrip, int kRows>
__global__ void __launch_bounds__(kThreads) gemv_strips(const __grid_constant__ Gemv gemv) {
  const int cols = gemv.weights.cols;
  const int first_slot = (blockIdx.x * (kThreads / kWarp) + warp_id()) * kStrip;
  const int first_row = blockIdx.y * kRows;
  release_next_kernel();
  await_previous_kernel();

  float sums[kRows][kStrip] = {};
  for (int col = lane_id() * kOctet; col < cols; col += kWarp * kOctet) {
    WeightOctet<F> weights[kStrip];
#pragma unroll
    for (int i = 0; i < kStrip; ++i) {
      weights[i].fetch(slot_matrix(gemv, first_slot + i),
                       clamped_index(gemv, first_slot + i, gemv.weights.rows), col);
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int row = min(first_row + r, gemv.rows - 1);
      Input x_row = row_of(gemv.x, row);
      if constexpr (Quantized<F>) x_row.type = F::kType;  // as it is, but now the compiler knows
      const Octet x = load_octet(x_row, col, cols);
      const float x_sum = F::kHasBias ? share_of_sum<F>(gemv, row, col, x) : 0;
#pragma unroll
      for (int i = 0; i < kStrip; ++i) sums[r][i] = weights[i].add_product(sums[r][i], x, x_sum);
    }
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (first_row + r < gemv.rows) store_warp_sums(gemv, first_row + r, first_slot, sums[r]);
  }
}

}  // namespace strips

template <Encoding kEncoding>
ABBA_PER_FORMAT void gemv_strips(const Gemv& gemv, Queue queue, int strip) {
  using F = Format<kEncoding>;
  const bool one = gemv.rows == 1;
  const dim3 grid(ceil_div(slot_count(gemv, gemv.weights.rows), strips::kThreads / kWarp * strip),
                  one ? 1 : ceil_div(gemv.rows, 4));
  launch(strip == 2 ? (one ? strips::gemv_strips<F, 2, 1> : strips::gemv_strips<F, 2, 4>)
                    : (one ? strips::gemv_strips<F, 4, 1> : strips::gemv_strips<F, 4, 4>),
         {grid, strips::kThreads}, queue, gemv);
}

void gemv_strips(const Gemv& gemv, Queue queue, int strip) {
  with_strips(gemv, strip, [&]<class F>(F) { gemv_strips<F::kEncoding>(gemv, queue, strip); });
}

}  // namespace abba::cuda
