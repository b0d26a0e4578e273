#pragma once

// GEMVs of many rows of x as GEMMs, with the bits of the tensor-core GEMVs: those of
// gemv/tile_product.cuh for tiled weights, and of gemv/dense_tensor.cu for 16-bit ones.
//
// A first kernel packs x into tiles of 64 rows, in the order in which the tensor cores read it.
// The second has a few blocks an SM, which each take some weight rows through all of k, tile after
// tile. The versions:
//
//   wgmma  Hopper's asynchronous products, fed by bulk copies
//   mma    mma.sync, fed by asynchronous copies of 16 bytes; from sm_80 on

#include "kernels/gemv/gemv.hpp"

namespace abba::gemm {

inline constexpr int kTileRows = 64;       // of x
inline constexpr int kShortTileRows = 16;  // for tiled weights that few rows meet
inline constexpr int kFewestRows = 9;      // one mma takes fewer
inline constexpr int kPackedCols = 256;    // x is padded to a multiple of them
inline constexpr int kNoRow = -1;

// Room for so many tiles of x, with a sum for each 32 values, and for aligning them.
constexpr int64_t packed_floats(int64_t tiles, int tile_rows, int cols) {
  const int64_t values = tiles * tile_rows * round_up<int64_t>(cols, kPackedCols);
  return values / 2 + values / 32 + 4;
}

// Lets each tile of x meet a matrix of its own. It is in device memory, and may be what the
// previous kernel writes.
struct Groups {
  const int32_t* used_tiles = nullptr;
  const int32_t* matrices = nullptr;  // of each tile: which of those that lie one below the other
  const int32_t* rows = nullptr;      // [tile][row]: a row of y, or kNoRow
  int rows_of_one_x = 1;              // row r of y is made from row r / this of x
};

// `gemv.weights.rows` are those of one matrix, and `gemv.scratch` has packed_floats().
struct Job {
  Gemv gemv;
  int tiles = 0;  // of x, at most
  int tile_rows = kTileRows;
  Groups groups = {};
};

// A block's share. 16-bit weights can take more than one tile of x.
struct Tiling {
  int weight_rows = 64;       // a multiple of 64, up to 192 for wgmma with one tile and else 128
  int x_tiles = 1;            // 1, or 3 for wgmma and 2 for mma
  int most_stages = 8;        // of shared memory; as many as fit, and at least 2
  int tile_rows = kTileRows;  // only mma takes short tiles
};

// Its rows are copied 16 bytes at a time.
inline bool can_copy(const Matrix& matrix) {
  return reinterpret_cast<uintptr_t>(matrix.data) % 16 == 0 && matrix.cols % 8 == 0;
}

// Whether a GEMM can take a call that the GEMVs can.
inline bool takes(const Gemv& gemv) {
  return gemv.rows >= kFewestRows && std::ssize(gemv.scratch) >= scratch_elements(gemv) &&
         can_copy(gemv.weights) && can_copy(gemv.up);
}

inline Job job_of(const Gemv& gemv, int tile_rows) {
  return {gemv, ceil_div(gemv.rows, tile_rows), tile_rows};
}

}  // namespace abba::gemm

namespace abba::cuda {

// The caller has checked the call.
void wgmma_gemm(const gemm::Job& job, Queue queue, gemm::Tiling tiling);
void mma_gemm(const gemm::Job& job, Queue queue, gemm::Tiling tiling);

// What a block of either needs for two stages.
int64_t gemm_shared_bytes(Encoding encoding, gemm::Tiling tiling);

}  // namespace abba::cuda
