// Around the GEMM: a kernel that sorts the choices, and for the summed form one that adds up each
// row's products. Which place of a tile a choice gets differs from run to run, and changes no bit.

#include "kernels/experts/grouped.hpp"

#include <cub/block/block_scan.cuh>

#include "kernels/common/memory.cuh"

namespace abba::cuda {
namespace experts {

struct Sorted {
  int32_t* used_tiles;
  int32_t* experts;
  int32_t* choices;
  int tile_rows;
};

// One block, with a thread for each expert.
__global__ void __launch_bounds__(kMaxExperts)
    sort_choices(const __grid_constant__ ExpertGemv gemv, Sorted sorted) {
  using Scan = cub::BlockScan<int, kMaxExperts>;
  __shared__ Scan::TempStorage scan;
  __shared__ int counts[kMaxExperts];
  counts[threadIdx.x] = 0;
  release_next_kernel();
  await_previous_kernel();
  __syncthreads();

#pragma unroll 4
  for (int choice = threadIdx.x; choice < gemv.choices(); choice += kMaxExperts) {
    const int expert = gemv.chosen[choice];
    if (expert < 0 || expert >= gemv.experts) __trap();
    atomicAdd(counts + expert, 1);
  }
  __syncthreads();

  const int tiles = ceil_div(counts[threadIdx.x], sorted.tile_rows);
  int first = 0;
  int all = 0;
  Scan(scan).ExclusiveSum(tiles, first, all);
  for (int tile = first; tile < first + tiles; ++tile) sorted.experts[tile] = threadIdx.x;
  counts[threadIdx.x] = first * sorted.tile_rows;  // from now on, the expert's next place
  if (threadIdx.x == 0) *sorted.used_tiles = all;
  for (int place = threadIdx.x; place < all * sorted.tile_rows; place += kMaxExperts)
    sorted.choices[place] = gemm::kNoRow;
  __syncthreads();

#pragma unroll 4
  for (int choice = threadIdx.x; choice < gemv.choices(); choice += kMaxExperts) {
    sorted.choices[atomicAdd(counts + gemv.chosen[choice], 1)] = choice;
  }
}

constexpr int kAddingThreads = 128;

__global__ void __launch_bounds__(kAddingThreads)
    add_products(const __grid_constant__ ExpertGemv gemv, Input products) {
  const int row = blockIdx.y;
  const int col = (blockIdx.x * kAddingThreads + threadIdx.x) * kOctet;
  release_next_kernel();
  await_previous_kernel();
  if (col >= gemv.outputs()) return;
  Octet sum = {};
  const auto add = [&](float share, Input values) {
    const Octet octet = load_octet(values, col, gemv.outputs());
#pragma unroll
    for (int i = 0; i < kOctet; ++i) sum[i] = fmaf(share, octet[i], sum[i]);
  };
  products.type = Scalar::f32;  // as it is, but now the compiler knows
#pragma unroll 4
  for (int choice = row * gemv.used; choice < (row + 1) * gemv.used; ++choice)
    add(gemv.shares[choice], row_of(products, choice));
  if (gemv.shared.data != nullptr) add(gemv.shared_share[row], row_of(gemv.shared, row));
  store_octet(row_of(gemv.y, row), col, gemv.outputs(), sum);
}

}  // namespace experts

void expert_gemm(const ExpertGemv& gemv, Queue queue,
                 void (*multiply)(const gemm::Job&, Queue, gemm::Tiling), gemm::Tiling tiling) {
  const bool dense = is_dense(gemv.weights.encoding);
  check(gemv, dense ? Order::canonical : Order::tiles);
  require_multiple(gemv.outputs(), dense ? 1 : 16, "an expert's rows");
  require(can_group(gemv), "scratch", "is too small, or the call does not suit a GEMM");
  const GroupedScratch places(gemv, tiling.tile_rows);
  const auto integers = [&](int64_t at) { return reinterpret_cast<int32_t*>(&gemv.scratch[at]); };
  const experts::Sorted sorted{integers(places.used_tiles), integers(places.experts),
                               integers(places.choices), tiling.tile_rows};
  const Output products{gemv.scratch.data() + places.products, Scalar::f32, gemv.outputs()};
  gemm::Job job{{.weights = gemv.weights,
                 .up = gemv.up,
                 .x = gemv.x,
                 .y = gemv.summed() ? products : gemv.y,
                 .rows = gemv.choices(),
                 .epilogue = gemv.epilogue,
                 .gate = gemv.gate,
                 .scratch = gemv.scratch},
                places.tiles,
                tiling.tile_rows,
                {sorted.used_tiles, sorted.experts, sorted.choices, gemv.summed() ? 1 : gemv.used}};
  job.gemv.weights.rows = job.gemv.up.rows = gemv.outputs();

  launch(experts::sort_choices, {dim3(1), kMaxExperts}, queue, gemv, sorted);
  multiply(job, queue, tiling);
  if (!gemv.summed()) return;
  const dim3 grid(ceil_div(gemv.outputs(), experts::kAddingThreads * kOctet), gemv.rows);
  launch(experts::add_products, {grid, experts::kAddingThreads}, queue, gemv, Input(products));
}

}  // namespace abba::cuda
