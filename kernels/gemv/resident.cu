// A GEMV of tiles for up to 8 rows of x at a time, which stay in registers: a block an SM, and a
// warp for each pair of blocks of k. A warp takes its pair of every tile of the block's share, so x
// is read and summed once, and only the weights move. A k that needs more warps than a block has is
// taken in passes. Each thread has a ring of asynchronous copies for its own part of the weights.
// The bits are those of tiled.cu.

#include <cuda_pipeline.h>

#include "kernels/gemv/tile_product.cuh"

namespace abba::cuda {
namespace resident {

constexpr int kPairs = kChunk / 2;  // warps a chunk
constexpr int kMostPassChunks = 6;
constexpr int kGroup = 4;  // slots between two barriers
constexpr int kTileOutputs = tile::kRows * kMmaColumns;

// With narrower blocks, adding up the warps' sums would cost as much as multiplying.
template <class F>
concept WideTiles = Tiled<F> && F::Tile::kBlock >= 128 && F::Tile::kPlanes == 1;

// A warp's pair of tiles.
struct Stage {
  uint4 codes[2][kWarp];
  uint32_t scales[2][kWarp];
};

struct Division {
  int blocks;
  int passes;
  int warps;
  int stages;

  // Shared memory is [side][slot of a group][warp] sums, the rings, and between passes each slot's
  // totals.
  ABBA_PORTABLE int ring_floats() const { return stages * warps * sizeof(Stage) / sizeof(float); }
  ABBA_PORTABLE int sum_floats() const { return 2 * kGroup * warps * kTileOutputs; }
  int64_t shared_bytes(const Gemv& gemv) const {
    const int outputs = ceil_div(ceil_div(gemv.weights.rows, tile::kRows), blocks);
    const int64_t slots = passes > 1 ? slot_count(gemv, outputs) : 0;
    return (sum_floats() + ring_floats() + slots * kTileOutputs) * sizeof(float);
  }
};

Division division_of(const Gemv& gemv, int multiprocessors, int stages) {
  const int chunk_cols = kChunk * describe(gemv.weights.encoding).block_weights;
  const int chunks = std::max(1, ceil_div(gemv.weights.cols, chunk_cols));
  const int passes = ceil_div(chunks, kMostPassChunks);
  return {std::clamp(ceil_div(gemv.weights.rows, tile::kRows), 1, std::max(1, multiprocessors)),
          passes, ceil_div(chunks, passes) * kPairs, stages};
}

// A second block past the end of k is the first again.
template <class Tile>
__device__ void request(Stage& stage, const std::byte* row, int first_block, int blocks) {
#pragma unroll
  for (int b = 0; b < 2; ++b) {
    const std::byte* tile = row + min(first_block + b, blocks - 1) * Tile::kBytes;
    __pipeline_memcpy_async(&stage.codes[b][lane_id()], tile + lane_id() * sizeof(uint4),
                            sizeof(uint4));
    __pipeline_memcpy_async(&stage.scales[b][lane_id()],
                            tile + Tile::Layout::kCodeBytes + lane_id() / 4 * sizeof(uint32_t),
                            sizeof(uint32_t));
  }
}

// The upper and lower row's sums for this lane's first column, and then for its second. Only the
// first `count` of the two blocks exist.
template <class Tile>
__device__ float4 multiply_pair(const Stage& stage, int count, const typename Tile::X (&x)[2],
                                const float2 (&x_sums)[2]) {
  float2 first = {};
  float2 second = {};
#pragma unroll
  for (int b = 0; b < 2; ++b) {
    const typename Tile::Scales scales{{b < count ? stage.scales[b][lane_id()] : 0}};
    const Sums sums = Tile::code_sums({stage.codes[b][lane_id()]}, x[b], 0);
    Tile::add_scaled(first, sums.upper[0], sums.lower[0], x_sums[b].x, scales, 0);
    Tile::add_scaled(second, sums.upper[1], sums.lower[1], x_sums[b].y, scales, 0);
  }
  return {first.x, first.y, second.x, second.y};
}

// `total` plus the chunks of a pass, from one element of each warp's sums.
__device__ inline float add_chunks(float total, const float* sums, int warps) {
#pragma unroll 2
  for (int first = 0; first < warps; first += kPairs) {
    float chunk = 0;
#pragma unroll
    for (int i = 0; i < kPairs; ++i) chunk += sums[(first + i) * kTileOutputs];
    total += chunk;
  }
  return total;
}

// Adds up `count` slots from `first` on. Block b has tiles b, b + gridDim.x, and so on.
__device__ inline void reduce(const Gemv& gemv, const Division& division, int pass, int first,
                              int count, const float* sums, float* totals) {
  const int shift = gemv.gated() ? 1 : 0;
  for (int i = threadIdx.x; i < (count >> shift) * kTileOutputs; i += blockDim.x) {
    const int element = i % kTileOutputs;
    float values[2] = {};
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      if (side > shift) break;
      const int slot = (i / kTileOutputs << shift) + side;
      float* total = totals + (first + slot) * kTileOutputs + element;
      values[side] =
          add_chunks(pass > 0 ? *total : 0, sums + slot * division.warps * kTileOutputs + element,
                     division.warps);
      if (pass + 1 < division.passes) *total = values[side];
    }
    const int tile = blockIdx.x + ((first >> shift) + i / kTileOutputs) * gridDim.x;
    const int output = tile * tile::kRows + element / 16 + element % 2 * 8;
    const int row = blockIdx.y * kMmaColumns + element % 16 / 2;
    if (pass + 1 < division.passes || output >= gemv.weights.rows || row >= gemv.rows) continue;
    store_one(row_of(gemv.y, row), output, apply_epilogue(gemv, row, output, values[0], values[1]));
  }
}

template <class Tile, int kStages>
__global__ void __launch_bounds__(kMostPassChunks* kPairs* kWarp, 1)
    resident_gemv(const __grid_constant__ Gemv gemv, Division division) {
  extern __shared__ __align__(128) float shared[];
  const int warp = warp_id();
  const int blocks = gemv.weights.cols / Tile::kWeights;
  const int row_bytes = blocks * Tile::kBytes;
  const int shift = gemv.gated() ? 1 : 0;
  const int slots = ceil_div<int>(ceil_div(gemv.weights.rows, tile::kRows) - blockIdx.x, gridDim.x)
                    << shift;
  Stage* ring = reinterpret_cast<Stage*>(shared + division.sum_floats()) + warp * kStages;
  int next_slot = 0;
  int next_block = 2 * warp;
  const auto request_next = [&](Stage& stage) {
    if (next_block < blocks) {
      const int64_t tile = blockIdx.x + (next_slot >> shift) * gridDim.x;
      const std::byte* matrix = (next_slot & shift) != 0 ? gemv.up.data : gemv.weights.data;
      request<Tile>(stage, matrix + tile * row_bytes, next_block, blocks);
    }
    __pipeline_commit();
    if (++next_slot < slots) return;
    next_slot = 0;
    next_block += 2 * division.warps;
  };

  // Prologue: weights need not wait for the previous kernel.
#pragma unroll 1
  for (int stage = 0; stage < kStages; ++stage) request_next(ring[stage]);
  release_next_kernel();
  await_previous_kernel();

  int side = 0;
  int stage = 0;
#pragma unroll 1
  for (int pass = 0; pass < division.passes; ++pass) {
    // Load: this warp's two blocks of x.
    const int first_block = 2 * (pass * division.warps + warp);
    typename Tile::X x[2];
    float2 x_sums[2];
#pragma unroll
    for (int b = 0; b < 2; ++b) {
      load_x_block<Tile>(x[b], gemv, lane_row(gemv, blockIdx.y * kMmaColumns, 0), first_block + b);
    }
#pragma unroll
    for (int b = 0; b < 2; ++b) {
      const Sums sums = sums_of_x<Tile>(x[b]).of[0];
      x_sums[b] = {sums.upper[0], sums.upper[1]};
    }

#pragma unroll 1
    for (int first = 0; first < slots; first += kGroup, side ^= 1) {
      // Multiply: a group of slots, each of which leaves its stage to a later one.
      const int count = min(kGroup, slots - first);
      float* sums = shared + side * kGroup * division.warps * kTileOutputs;

#pragma unroll 1
      for (int i = 0; i < count; ++i) {
        __pipeline_wait_prior(kStages - 1);
        reinterpret_cast<float4*>(sums)[i * blockDim.x + threadIdx.x] =
            multiply_pair<Tile>(ring[stage], blocks - first_block, x, x_sums);
        request_next(ring[stage]);
        stage = stage + 1 == kStages ? 0 : stage + 1;
      }

      // Reduce. The next group has the other side, so one barrier a group is enough.
      __syncthreads();
      reduce(gemv, division, pass, first, count, sums,
             shared + division.sum_floats() + division.ring_floats());
    }
  }
}

}  // namespace resident

template <Encoding kEncoding>
ABBA_PER_FORMAT void tiled_resident(const Gemv& gemv, Queue queue, int stages) {
  using Tile = TileProduct<kEncoding>;
  const resident::Division division =
      resident::division_of(gemv, current_multiprocessors(), stages);
  launch(stages == 2 ? resident::resident_gemv<Tile, 2> : resident::resident_gemv<Tile, 4>,
         {dim3(division.blocks, ceil_div(gemv.rows, kMmaColumns)), division.warps * kWarp,
          division.shared_bytes(gemv)},
         queue, gemv, division);
}

void tiled_resident(const Gemv& gemv, Queue queue, int stages) {
  check(gemv, Order::tiles);
  require(stages == 2 || stages == 4, "stages", "is neither 2 nor 4");
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<resident::WideTiles F>(F) { tiled_resident<F::kEncoding>(gemv, queue, stages); });
}

int64_t tiled_resident_shared_bytes(const Gemv& gemv, int multiprocessors, int stages) {
  return resident::division_of(gemv, multiprocessors, stages).shared_bytes(gemv);
}

}  // namespace abba::cuda
