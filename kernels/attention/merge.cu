#include "kernels/attention/merge.cuh"

namespace abba::cuda {

template <int kMostRuns>
__global__ void __launch_bounds__(kWarp)
    merge_head(const __grid_constant__ Attention attention, Splitting splitting) {
  const int head_dim = attention.pool.head_dim;
  const int head = blockIdx.y;
  const int row = splitting.row();
  const int dim = min(blockIdx.x * kWarp + lane_id(), head_dim - 1);
  release_next_kernel();
  await_previous_kernel();
  const GatedOutput output(attention, row, head, dim);
  // Loading up to the host's bound spares a wait for the row's position.
  const int bound = splitting.bound(attention);

  constexpr int kAtOnce = 4;
  RunResults<kMostRuns> runs = {};
  const float* mine = as_a_whole(run_result(attention, head, 0) + dim);
  const unsigned stride = run_elements(attention);
#pragma unroll
  for (int first = 0; first < kMostRuns; first += kAtOnce) {
    if (first >= bound) break;
#pragma unroll
    for (int run = first; run < first + kAtOnce; ++run) runs.values[run] = mine[run * stride];
  }
#pragma unroll
  for (int i = 0; i < runs.kRounds; ++i) {
    const int run = i * kWarp + lane_id();
    const float* result = run_result(attention, head, run) + head_dim;
    runs.scores[i] = run < bound ? result[0] : 0;
    runs.totals[i] = run < bound ? result[1] : 0;
  }
  const int count = Runs(attention, splitting, checked_position(attention.batch, row)).count();
  const float merged = runs.merged(count);
  if (blockIdx.x * kWarp + lane_id() < head_dim) output.store(merged);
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
