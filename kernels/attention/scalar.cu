// Attention on the scalar cores. A warp takes one query head through one run of keys with an online
// softmax; the heads of a group share a block, and so share K and V through the L1.

#include "kernels/attention/runs.cuh"

namespace abba::cuda {
namespace scalar_attention {

constexpr int kMaxWarps = 8;

// A lane's `kDims` consecutive dims of a key or a value.
template <int kDims>
struct alignas(kDims < 8 ? 2 * kDims : 16) Dims {
  uint32_t words[kDims / 2];
  __device__ float operator[](int i) const {
    return __uint_as_float(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xFFFF0000);
  }
};

template <int kDims>
__global__ void __launch_bounds__(kMaxWarps* kWarp)
    attend_runs(const __grid_constant__ Attention attention, Splitting splitting) {
  constexpr int kKeys = kDims == 16 ? 4 : 8;  // in flight; they never straddle a page
  const Pool& pool = attention.pool;
  const int row = splitting.row();
  const int head = blockIdx.y * (blockDim.x / kWarp) + warp_id();
  const int first_dim = lane_id() * kDims;
  const bool has_dims = first_dim < pool.head_dim;
  release_next_kernel();
  await_previous_kernel();
  if (head >= attention.heads) return;

  float q[kDims];
  const int64_t q_start = (int64_t{row} * attention.heads + head) * pool.head_dim + first_dim;
#pragma unroll
  for (int i = 0; i < kDims; ++i) {
    q[i] = has_dims ? load_one({attention.q, Scalar::bf16}, q_start + i) : 0;
  }
  const Runs runs(attention, splitting, checked_position(attention.batch, row));
  const int begin = max(runs.base + blockIdx.x * runs.length, runs.oldest / kKeys * kKeys);
  const int end = min(runs.base + (blockIdx.x + 1) * runs.length, runs.end);
  if (begin >= end) return;
  const int kv_head = head / (attention.heads / pool.kv_heads);
  const int32_t* pages = attention.batch.pages_of(row);

  float largest = -INFINITY;
  float total = 0;
  float sums[kDims] = {};
  for (int first = begin; first < end; first += kKeys) {
    const auto visible = [&](int key) { return first + key >= runs.oldest && first + key < end; };
    const uint16_t* slot =
        pool.key(checked_page(pool, pages, first), attention.layer, first, kv_head) + first_dim;
    Dims<kDims> keys[kKeys] = {};
    Dims<kDims> values[kKeys] = {};
#pragma unroll
    for (int key = 0; key < kKeys; ++key, slot += pool.slot_elements()) {
      if (!has_dims || !visible(key)) continue;
      keys[key] = *reinterpret_cast<const Dims<kDims>*>(slot);
      values[key] = *reinterpret_cast<const Dims<kDims>*>(slot + pool.value_offset());
    }

    float scores[kKeys];
    const float previous = largest;
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      float dot = 0;
#pragma unroll
      for (int i = 0; i < kDims; ++i) dot = fmaf(q[i], keys[key][i], dot);
      dot = warp_sum(dot);
      scores[key] = visible(key) ? dot * attention.scale : -INFINITY;
      largest = fmaxf(largest, scores[key]);
    }
    const float kept = expf(previous - largest);
    total *= kept;
#pragma unroll
    for (int i = 0; i < kDims; ++i) sums[i] *= kept;
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      const float weight = expf(scores[key] - largest);
      total += weight;
#pragma unroll
      for (int i = 0; i < kDims; ++i) sums[i] = fmaf(weight, values[key][i], sums[i]);
    }
  }

  float* result = run_result(attention, head, blockIdx.x);
#pragma unroll
  for (int i = 0; i < kDims; ++i) {
    if (has_dims) result[first_dim + i] = sums[i];
  }
  if (lane_id() < 2) result[pool.head_dim + lane_id()] = lane_id() == 0 ? largest : total;
}

}  // namespace scalar_attention

void attention_scalar(const Attention& attention, Queue queue, int splits) {
  using scalar_attention::attend_runs;
  const Splitting splitting{splits, kPageSlots};
  check_runs(attention, splitting);
  const int dim = attention.pool.head_dim;
  const int warps =
      std::clamp(attention.heads / attention.pool.kv_heads, 2, scalar_attention::kMaxWarps);
  const dim3 grid(splitting.bound(attention), ceil_div(attention.heads, warps));
  attend_and_merge(dim <= 64    ? attend_runs<2>
                   : dim <= 128 ? attend_runs<4>
                   : dim <= 256 ? attend_runs<8>
                                : attend_runs<16>,
                   {grid, warps * kWarp}, attention, splitting, queue);
}

}  // namespace abba::cuda
