#pragma once

// What the tensor-core GEMVs share: the mma's rows are a tile of weights, and its columns are x.

#include "kernels/common/mma.cuh"
#include "kernels/formats/formats.hpp"
#include "kernels/gemv/slots.hpp"

namespace abba::cuda {

template <class F>
concept SixteenBit = Dense<F> && F::kBytes == 2;

// The parts of k for such weights, whatever their width.
inline constexpr int kDenseParts = 16;

// A block's share of a GEMV, `slots` tiles by `columns` rows of x, and the sums of the `parts` that
// k is cut into: in shared memory, [part][slot][column][weight row].
struct BlockSums {
  int slots;
  int columns;
  int parts;

  ABBA_PORTABLE int floats() const { return parts * slots * columns * tile::kRows; }
  ABBA_PORTABLE int row_groups(const Gemv& gemv) const { return ceil_div(gemv.rows, columns); }

  // Blocks that read the same weights are neighbours, and so share them through the L2.
  unsigned blocks(const Gemv& gemv) const {
    const int64_t tiles = slot_count(gemv, ceil_div(gemv.weights.rows, tile::kRows));
    return narrow<int>(ceil_div<int64_t>(tiles, slots) * row_groups(gemv), "grid");
  }
  __device__ int first_slot(const Gemv& gemv) const {
    return (columns == 1 ? blockIdx.x : blockIdx.x / row_groups(gemv)) * slots;
  }
  __device__ int first_row(const Gemv& gemv) const {
    return columns == 1 ? 0 : blockIdx.x % row_groups(gemv) * columns;
  }

  __device__ float* at(float* shared, int part, int slot, int column) const {
    return shared + ((part * slots + slot) * columns + column) * tile::kRows;
  }

  __device__ void put(float* shared, int part, int slot, int set, const Sums& sums) const {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      float* rows = at(shared, part, slot, set * kMmaColumns + lane_id() % 4 * 2 + i);
      rows[lane_id() / 4] = sums.upper[i];
      rows[lane_id() / 4 + 8] = sums.lower[i];
    }
  }

  // Adds the parts in order, and writes the block's outputs.
  __device__ void finish(const Gemv& gemv, float* shared, int first_slot, int first_row) const {
    __syncthreads();
    const int step = slots_per_output(gemv);
    for (int i = threadIdx.x; i < slots * columns * tile::kRows; i += blockDim.x) {
      const int within = i % tile::kRows;
      const int column = i / tile::kRows % columns;
      const int slot = i / tile::kRows / columns * step;
      const int output = slot_index(gemv, first_slot + slot) * tile::kRows + within;
      const int row = first_row + column;
      if (slot >= slots || output >= gemv.weights.rows || row >= gemv.rows) continue;
      float sum = 0;
      float up = 0;
#pragma unroll 4
      for (int part = 0; part < parts; ++part) {
        sum += at(shared, part, slot, column)[within];
        up += at(shared, part, slot + step - 1, column)[within];
      }
      store_one(row_of(gemv.y, row), output, apply_epilogue(gemv, row, output, sum, up));
    }
  }
};

// The row of x that this lane supplies to a set of 8 columns. Past the last row it repeats it.
__device__ inline int lane_row(const Gemv& gemv, int first_row, int set) {
  return min(first_row + set * kMmaColumns + lane_id() / 4, gemv.rows - 1);
}

}  // namespace abba::cuda
