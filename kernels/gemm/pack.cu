// Packs x into images (stage.cuh). A block takes some columns of a tile, and a warp 8 of its rows.

#include "kernels/gemm/stage.cuh"

namespace abba::cuda {
namespace staged {

// The caller's sums for this lane's two rows.
template <class Tile>
__device__ float2 given_sums(const Job& job, int tile, int block) {
  const int blocks = job.gemv.weights.cols / Tile::kWeights;
  const auto sum = [&](int i) {
    const int row = row_in(job, tile, warp_id() * kMmaColumns + lane_id() % 4 * 2 + i);
    return row != gemm::kNoRow && block < blocks
               ? job.gemv.group_sums[int64_t{row} * blocks + block]
               : 0;
  };
  return {sum(0), sum(1)};
}

template <class S>
__global__ void __launch_bounds__(S::kFragments* kWarp)
    pack_images(const __grid_constant__ Job job) {
  using Tile = typename S::Tile;
  constexpr int kBlocks = gemm::kPackedCols / Tile::kWeights;
  const int tile = blockIdx.y;
  const int fragment = warp_id();
  release_next_kernel();
  await_previous_kernel();
  if (tile >= used_tiles(job)) return;

  const int row = row_in(job, tile, fragment * kMmaColumns + lane_id() / 4);
  const Input source = {row_of(job.gemv.x, max(row, 0) / job.groups.rows_of_one_x).data,
                        Tile::kType};
  const int width = row != gemm::kNoRow ? job.gemv.weights.cols : 0;
  typename Tile::X x[kBlocks];
#pragma unroll
  for (int i = 0; i < kBlocks * Tile::kXLoads; ++i) {
    const int col = blockIdx.x * gemm::kPackedCols + (4 * i + lane_id() % 4) * kOctet;
    x[i / Tile::kXLoads][i % Tile::kXLoads] = fetch_octet(source, col, width).low;
  }

#pragma unroll
  for (int i = 0; i < kBlocks; ++i) {
    const int block = blockIdx.x * kBlocks + i;
    const int stage = block / S::kBlocks;
    const int within = i % S::kBlocks;
    if (stage >= S::count(job)) return;
    std::byte* image = S::image(job, tile, stage);
    const GroupSums<Tile> sums = sums_of_x<Tile>(x[i]);
#pragma unroll
    for (int group = 0; group < Tile::kGroups && Tile::kNeedsXSums; ++group) {
      float2 both = {sums.of[group].upper[0], sums.of[group].upper[1]};
      if (Tile::kTakesGroupSums && job.gemv.group_sums != nullptr)
        both = given_sums<Tile>(job, tile, block);
      if (lane_id() < 4)
        *reinterpret_cast<float2*>(image + S::sums_at(within, group, fragment)) = both;
    }
    Tile::arrange(x[i]);
#pragma unroll
    for (int word = 0; word < 4 * Tile::kXLoads; ++word) {
      std::byte* half_step = image + (within * 4 * Tile::kXLoads + word) * S::kHalfStepBytes;
      reinterpret_cast<uint32_t*>(half_step)[threadIdx.x] = word_at(x[i][word / 4], word % 4);
    }
  }
}

}  // namespace staged

template <Encoding kEncoding>
ABBA_PER_FORMAT void pack_for_gemm(const gemm::Job& job, Queue queue) {
  const dim3 grid(ceil_div(job.gemv.weights.cols, gemm::kPackedCols), job.tiles);
  staged::with_stage<Format<kEncoding>>(job.tile_rows, [&]<class S>(S) {
    launch(staged::pack_images<S>, {grid, S::kFragments * kWarp}, queue, job);
  });
}

void staged::pack_x(const Job& job, Queue queue) {
  with_format(job.gemv.weights.encoding, "weights.encoding", [&]<Multiplied F>(F) {
    require(job.gemv.x.type == F::kType, "x.type", "is not the weights' type");
    pack_for_gemm<F::kEncoding>(job, queue);
  });
}

int64_t gemm_shared_bytes(Encoding encoding, gemm::Tiling tiling) {
  const int warps = tiling.weight_rows / tile::kRows;
  return with_format<int64_t>(encoding, "weights.encoding", [&]<staged::Multiplied F>(F) {
    return staged::with_stage<F>(tiling.tile_rows, [&]<class S>(S) {
      return S::fixed_bytes(warps) + 2 * S::bytes(tiling.x_tiles, warps);
    });
  });
}

}  // namespace abba::cuda
