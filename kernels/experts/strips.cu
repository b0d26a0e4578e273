// The experts' GEMVs of canonical weights on the scalar cores. A warp takes a strip of one
// product's rows through all of k, as in gemv/strips.cu.

#include "kernels/experts/block.cuh"
#include "kernels/gemv/weight_octet.cuh"

namespace abba::cuda {
namespace experts {

constexpr int kStrip = 4;
constexpr int kStrips = kOutputs / kStrip;

template <class F>
__global__ void __launch_bounds__(kMaxWarps* kWarp)
    expert_strips(const __grid_constant__ ExpertGemv gemv) {
  __shared__ float products[kMaxUsedExperts][kOutputs];
  __shared__ float shares[kMaxUsedExperts];
  const int cols = gemv.weights.cols;
  const int outputs = gemv.outputs();
  release_next_kernel();
  await_previous_kernel();
  if (threadIdx.x < kMaxUsedExperts) shares[threadIdx.x] = load_share(gemv);

  for (int task = warp_id(); task < product_count(gemv) * kStrips; task += blockDim.x / kWarp) {
    const int product = task / kStrips;
    const int first = task % kStrips * kStrip;
    const int expert_row = expert_of(gemv, product) * outputs;
    Input x_row = gemv.x_of(choice_of(gemv, product));
    if constexpr (Quantized<F>) x_row.type = F::kType;  // as it is, but now the compiler knows
    float sums[kStrip] = {};
    for (int col = lane_id() * kOctet; col < cols; col += kWarp * kOctet) {
      strips::WeightOctet<F> weights[kStrip];
#pragma unroll
      for (int i = 0; i < kStrip; ++i) {
        const int output = min(static_cast<int>(blockIdx.y) * kOutputs + first + i, outputs - 1);
        weights[i].fetch(matrix_of(gemv, product), expert_row + output, col);
      }
      const Octet x = load_octet(x_row, col, cols);
      const float x_sum = F::kHasBias ? strips::sum_of(x) : 0;
#pragma unroll
      for (int i = 0; i < kStrip; ++i) sums[i] = weights[i].add_product(sums[i], x, x_sum);
    }
#pragma unroll
    for (int i = 0; i < kStrip; ++i) {
      const float sum = warp_sum(sums[i]);
      if (lane_id() == i) products[product][first + i] = sum;
    }
  }
  __syncthreads();
  store_outputs(gemv, shares, products[0], kOutputs);
}

}  // namespace experts

template <Encoding kEncoding>
ABBA_PER_FORMAT void expert_strips(const ExpertGemv& gemv, Queue queue, int warps) {
  launch(experts::expert_strips<Format<kEncoding>>, {experts::grid_of(gemv), warps * kWarp}, queue,
         gemv);
}

void expert_strips(const ExpertGemv& gemv, Queue queue, int warps) {
  check(gemv, Order::canonical);
  require_within(warps, 1, experts::kMaxWarps, "warps");
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<Computable F>(F) { expert_strips<F::kEncoding>(gemv, queue, warps); });
}

}  // namespace abba::cuda
