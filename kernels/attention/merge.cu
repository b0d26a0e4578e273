#include "kernels/attention/runs.cuh"
#include "kernels/common/activation.hpp"

namespace abba::cuda {

// A warp takes 32 dims of a head; each lane also works out the weight of one run in each 32.
template <int kMostRuns>
__global__ void __launch_bounds__(kWarp)
    merge_head(const __grid_constant__ Attention attention, Splitting splitting) {
  constexpr int kRounds = kMostRuns / kWarp;
  const int head_dim = attention.pool.head_dim;
  const int head = blockIdx.y;
  const int row = splitting.row();
  const int dim = min(blockIdx.x * kWarp + lane_id(), head_dim - 1);
  release_next_kernel();
  await_previous_kernel();
  const bool gated = attention.gate.data != nullptr;
  const uint32_t gate =
      gated ? fetch_one(row_of(attention.gate, row), head * attention.gate_head_stride + dim) : 0;
  // Loading up to the host's bound spares a wait for the row's position.
  const int bound = splitting.bound(attention);

  const float* first = run_result(attention, head, 0) + dim;
  float values[kMostRuns];
#pragma unroll
  for (int run = 0; run < kMostRuns; ++run) {
    values[run] = run < bound ? first[run * (head_dim + 2)] : 0;
  }
  float scores[kRounds];
  float totals[kRounds];
  float largest = -INFINITY;
#pragma unroll
  for (int i = 0; i < kRounds; ++i) {
    const int run = i * kWarp + lane_id();
    const float* result = run_result(attention, head, run) + head_dim;
    scores[i] = run < bound ? result[0] : 0;
    totals[i] = run < bound ? result[1] : 0;
  }
  const int count = Runs(attention, splitting, checked_position(attention.batch, row)).count();
#pragma unroll
  for (int i = 0; i < kRounds; ++i) {
    if (i * kWarp + lane_id() >= count) {
      scores[i] = -INFINITY;
      totals[i] = 0;
    }
    largest = fmaxf(largest, scores[i]);
  }
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, distance));
  }

  float total = 0;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kRounds; ++i) {
    const float weight = expf(scores[i] - largest);
    total = fmaf(weight, totals[i], total);
#pragma unroll
    for (int lane = 0; lane < kWarp; ++lane) {
      const float run_weight = __shfl_sync(kAllLanes, weight, lane);
      if (i * kWarp + lane < count) sum = fmaf(run_weight, values[i * kWarp + lane], sum);
    }
  }
  sum /= warp_sum(total);
  if (gated) sum *= sigmoid(unpack_one(gate, attention.gate.type));
  if (blockIdx.x * kWarp + lane_id() < head_dim) {
    store_one(row_of(attention.out, row), head * head_dim + dim, sum);
  }
}

void check_runs(const Attention& attention, Splitting splitting) {
  check(attention);
  require_within(splitting.most, 1, kMaxSplits, "splits");
  require(std::ssize(attention.scratch) >= scratch_elements(attention), "scratch", "is too small");
}

void attend_and_merge(void (*kernel)(Attention, Splitting), Geometry geometry,
                      const Attention& attention, Splitting splitting, Queue queue) {
  for (; splitting.first_row < attention.batch.rows(); splitting.first_row += kMaxScratchRows) {
    geometry.grid.z = std::min(kMaxScratchRows, attention.batch.rows() - splitting.first_row);
    launch(kernel, geometry, queue, attention, splitting);
    const dim3 grid(ceil_div(attention.pool.head_dim, kWarp), attention.heads, geometry.grid.z);
    launch(splitting.bound(attention) <= kWarp ? merge_head<kWarp> : merge_head<kMaxSplits>,
           {grid, kWarp}, queue, attention, splitting);
  }
}

}  // namespace abba::cuda
