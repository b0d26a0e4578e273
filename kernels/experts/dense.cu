// The experts' GEMVs of 16-bit weights on tensor cores, in the sum order of gemv/dense_tensor.cu. A
// task is one part of k of one product, and a block's warps take the tasks in turn.

#include "kernels/experts/block.cuh"
#include "kernels/gemv/block_sums.cuh"

namespace abba::cuda {
namespace experts {

constexpr int kStepCols = 64;

template <Scalar kType>
__device__ Sums multiply_part(const ExpertGemv& gemv, int product, int part) {
  const int cols = gemv.weights.cols;
  const int width = ceil_div(cols, kDenseParts * kStepCols) * kStepCols;
  const Input x{gemv.x_of(choice_of(gemv, product)).data, kType};
  const Input matrix{matrix_of(gemv, product).data, kType, cols};
  const int first_row = expert_of(gemv, product) * gemv.outputs();
  const auto weights = [&](int lower) {
    const int output = blockIdx.y * kOutputs + lane_id() / 4 + 8 * lower;
    return row_of(matrix, first_row + min(output, gemv.outputs() - 1));
  };
  Sums sums;
#pragma unroll 2
  for (int first = part * width; first < min((part + 1) * width, cols); first += kStepCols) {
    uint4 octets[2][3];
#pragma unroll
    for (int i = 0; i < 6; ++i) {
      const int col = first + (i / 3 * 4 + lane_id() % 4) * kOctet;
      octets[i / 3][i % 3] = fetch_octet(i % 3 == 2 ? x : weights(i % 3), col, cols).low;
    }
#pragma unroll
    for (const auto& [upper, lower, values] : octets) {
      mma<kType>(sums, first_half(upper), first_half(lower), first_half(values));
      mma<kType>(sums, second_half(upper), second_half(lower), second_half(values));
    }
  }
  return sums;
}

template <Scalar kType>
__global__ void __launch_bounds__(kMaxWarps* kWarp)
    expert_dense(const __grid_constant__ ExpertGemv gemv) {
  __shared__ float parts[kMaxUsedExperts][kDenseParts][kOutputs];
  __shared__ float shares[kMaxUsedExperts];
  await_previous_kernel();
  release_next_kernel();
  if (threadIdx.x < kMaxUsedExperts) shares[threadIdx.x] = load_share(gemv);
  for (int task = warp_id(); task < product_count(gemv) * kDenseParts; task += blockDim.x / kWarp) {
    const Sums sums = multiply_part<kType>(gemv, task / kDenseParts, task % kDenseParts);
    float* mine = parts[task / kDenseParts][task % kDenseParts] + lane_id() / 4;
    if (lane_id() % 4 == 0) mine[0] = sums.upper[0], mine[8] = sums.lower[0];
  }
  __syncthreads();
  for (int i = threadIdx.x; i < product_count(gemv) * kOutputs; i += blockDim.x) {
    float sum = 0;
    for (const auto& part : parts[i / kOutputs]) sum += part[i % kOutputs];
    parts[i / kOutputs][0][i % kOutputs] = sum;
  }
  __syncthreads();
  store_outputs(gemv, shares, parts[0][0], kDenseParts * kOutputs);
}

}  // namespace experts

template <Encoding kEncoding>
ABBA_PER_FORMAT void expert_dense(const ExpertGemv& gemv, Queue queue, int warps) {
  require(gemv.x.type == Format<kEncoding>::kType, "x.type", "is not the weights' type");
  launch(experts::expert_dense<Format<kEncoding>::kType>, {experts::grid_of(gemv), warps * kWarp},
         queue, gemv);
}

void expert_dense(const ExpertGemv& gemv, Queue queue, int warps) {
  check(gemv, Order::canonical);
  require_within(warps, 1, experts::kMaxWarps, "warps");
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<SixteenBit F>(F) { expert_dense<F::kEncoding>(gemv, queue, warps); });
}

}  // namespace abba::cuda
