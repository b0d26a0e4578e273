// GEMVs of tiled weights on tensor cores. A block takes a few 16-row tiles through all of k;
// its warps take a chunk at a time. The versions differ in how the weights arrive:
//
//   direct  into registers, after a prefetch of the block's tiles into the L2
//   bulk    into shared memory, all requested before the previous kernel has ended
//   ring    the same, but with fewer stages than chunks: a warp refills the stage that it has used
//
// A stage is shared memory for one chunk of each of the block's tiles, with a barrier whose phase
// counts the times that it has been filled.
//
// The mma's 8 columns hold a chunk's 8 blocks for one row of x, and otherwise 8 rows.

#include "kernels/common/bulk_copy.cuh"
#include "kernels/gemv/tile_product.cuh"

namespace abba::cuda {
namespace tiled {

constexpr int kMaxWarps = 9;  // a ternary k of 17,408 in two even rounds

constexpr int kAllRounds = 1 << 16;

// A round is a chunk for each warp, and shared memory has stages for `rounds` of them.
int warps_for(int chunks) { return ceil_div(chunks, std::max(1, ceil_div(chunks, kMaxWarps))); }
int stages_for(int chunks, int rounds) { return std::min(chunks, rounds * warps_for(chunks)); }

struct Arrival {
  uint64_t* barrier;
  int phase;
};

// The sums of x for this lane's two columns, which are `step` apart in the caller's group sums.
template <class Tile>
__device__ GroupSums<Tile> x_sums_of(const Gemv& gemv, const typename Tile::X& x, int row,
                                     int block, int2 step) {
  if (!Tile::kTakesGroupSums || gemv.group_sums == nullptr) return sums_of_x<Tile>(x);
  const int blocks = gemv.weights.cols / Tile::kWeights;
  GroupSums<Tile> sums;
#pragma unroll
  for (int i = 0; i < 2; ++i, row += step.x, block += step.y) {
    if (row >= gemv.rows || block >= blocks) continue;
    sums.of[0].upper[i] = gemv.group_sums[int64_t{row} * blocks + block];
  }
  return sums;
}

template <class Tile, int kSlots, bool kBulk>
__device__ void chunk_of_one_row(const Gemv& gemv, const Chunk<Tile, kBulk> (&tiles)[kSlots],
                                 int chunk, Arrival arrival, const BlockSums& block,
                                 float* shared) {
  typename Tile::Codes codes[kChunk];
  const auto load_codes = [&](int slot) {
#pragma unroll
    for (int b = 0; b < kChunk; ++b) codes[b] = tiles[slot].codes(b);
  };
  if constexpr (!kBulk) load_codes(0);
  await_previous_kernel();
  typename Tile::X x;
  load_x_block<Tile>(x, gemv, 0, chunk * kChunk + lane_id() / 4);
  const GroupSums<Tile> x_sums = x_sums_of<Tile>(gemv, x, 0, chunk * kChunk + lane_block(), {0, 1});
  if constexpr (kBulk) await_phase(arrival.barrier, arrival.phase);

#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    if (!kBulk && slot > 0) load_codes(slot);
    multiply_one_row(
        tiles[slot], [&](int b) { return kBulk ? tiles[slot].codes(b) : codes[b]; }, x, x_sums,
        block.at(shared, chunk, slot, 0));
  }
}

template <int kSets, class Tile, int kSlots, bool kBulk>
__device__ void chunk_of_many_rows(const Gemv& gemv, const Chunk<Tile, kBulk> (&tiles)[kSlots],
                                   int chunk, Arrival arrival, const BlockSums& block,
                                   float* shared) {
  await_previous_kernel();
  if constexpr (kBulk) await_phase(arrival.barrier, arrival.phase);
  const int first_row = block.first_row(gemv);
  Sums totals[kSlots][kSets];
#pragma unroll 1
  for (int first = 0; first < kChunk; first += 2) {
    typename Tile::Codes codes[2][kSlots];
    typename Tile::Scales scales[kSlots][2];
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      codes[0][slot] = tiles[slot].codes(first);
      codes[1][slot] = tiles[slot].codes(first + 1);
      tiles[slot].scales(scales[slot], first);
    }
#pragma unroll
    for (int set = 0; set < kSets; ++set) {
      typename Tile::X x[2];
      float2 pairs[kSlots][2] = {};
#pragma unroll
      for (int b = 0; b < 2; ++b) {
        load_x_block<Tile>(x[b], gemv, lane_row(gemv, first_row, set), chunk * kChunk + first + b);
      }
#pragma unroll
      for (int b = 0; b < 2; ++b) {
        const GroupSums<Tile> x_sums =
            x_sums_of<Tile>(gemv, x[b], first_row + set * kMmaColumns + lane_id() % 4 * 2,
                            chunk * kChunk + first + b, {1, 0});
        Tile::arrange(x[b]);
#pragma unroll
        for (int slot = 0; slot < kSlots; ++slot) {
          add_block<Tile>(pairs[slot], codes[b][slot], scales[slot][b], x[b], x_sums);
        }
      }
#pragma unroll
      for (int i = 0; i < 2 * kSlots; ++i) {
        totals[i / 2][set].upper[i % 2] += pairs[i / 2][i % 2].x;
        totals[i / 2][set].lower[i % 2] += pairs[i / 2][i % 2].y;
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kSlots * kSets; ++i) {
    block.put(shared, chunk, i / kSets, i % kSets, totals[i / kSets][i % kSets]);
  }
}

// Shared memory is the sums; for bulk copies, then `stages` chunks of tiles, and a barrier for
// each.
template <class Tile, int kSlots, int kColumns, bool kBulk>
__global__ void __launch_bounds__(kMaxWarps* kWarp, kColumns == 1 ? 3 : 1)
    tiled_gemv(const __grid_constant__ Gemv gemv, int stages) {
  constexpr int kBytes = kChunkBytes<Tile>;
  extern __shared__ __align__(128) float shared[];
  const BlockSums block{kSlots, kColumns, chunk_count<Tile>(gemv)};
  const int bytes = static_cast<int>(tile_row_bytes<Tile>(gemv));
  const int warps = blockDim.x / kWarp;
  const int warp = warp_id();
  auto* staged = reinterpret_cast<std::byte*>(shared + block.floats());
  auto* barriers = reinterpret_cast<uint64_t*>(staged + stages * kSlots * kBytes);

  const std::byte* weights[kSlots];
#pragma unroll
  for (int i = 0; i < kSlots; ++i) {
    const int slot = block.first_slot(gemv) + i;
    const int64_t index = clamped_index(gemv, slot, ceil_div(gemv.weights.rows, tile::kRows));
    weights[i] = slot_matrix(gemv, slot).data + index * bytes;
  }
  const auto request = [&](int chunk, int stage) {
    const int size = min(kBytes, bytes - chunk * kBytes);
    expect_bytes(barriers + stage, kSlots * size);
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      bulk_copy(staged + (stage * kSlots + i) * kBytes, weights[i] + chunk * kBytes, size,
                barriers + stage);
    }
  };

  // Prologue: ask for the weights, which need not wait for the previous kernel.
  if constexpr (kBulk) {
    for (int stage = warp; stage < stages && lane_id() == 0; stage += warps) {
      init_barrier(barriers + stage);
      request(stage, stage);
    }
    __syncwarp();
  } else {
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      // One row's first chunks go straight to registers.
      const int first = kColumns == 1 && i == 0 ? warps * kBytes : 0;
      for (int at = first + threadIdx.x * kLineBytes; at < bytes; at += blockDim.x * kLineBytes) {
        prefetch_line(weights[i] + at);
      }
    }
  }
  release_next_kernel();

  // Multiply: a chunk at a time, each leaving its sums in shared memory.
  int stage = warp;
  int phase = 0;
  for (int chunk = warp; chunk < block.parts; chunk += warps) {
    const Arrival arrival{barriers + stage, phase};
    Chunk<Tile, kBulk> tiles[kSlots];
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      tiles[i] = {kBulk ? staged + (stage * kSlots + i) * kBytes : weights[i] + chunk * kBytes,
                  gemv.weights.cols / Tile::kWeights - chunk * kChunk};
    }
    if constexpr (kColumns == 1) {
      chunk_of_one_row(gemv, tiles, chunk, arrival, block, shared);
    } else {
      chunk_of_many_rows<kColumns / kMmaColumns>(gemv, tiles, chunk, arrival, block, shared);
    }
    if (kBulk && chunk + stages < block.parts) {
      __syncwarp();  // every lane has read the stage
      if (lane_id() == 0) request(chunk + stages, stage);
    }
    stage += warps;
    if (stage >= stages) {
      stage = warp;
      ++phase;
    }
  }

  // Reduce: add the chunks' sums in order, and write the outputs.
  block.finish(gemv, shared, block.first_slot(gemv), block.first_row(gemv));
}

int columns_for(int rows) { return rows == 1 ? 1 : rows <= kMmaColumns ? 8 : 16; }

template <class Tile>
int64_t shared_bytes(const Gemv& gemv, int slots, int rounds) {
  const int64_t chunks = chunk_count<Tile>(gemv);
  const int64_t stages = stages_for(chunk_count<Tile>(gemv), rounds);
  return chunks * slots * columns_for(gemv.rows) * tile::kRows * size_of(Scalar::f32) +
         stages * (slots * kChunkBytes<Tile> + 8);
}

template <class Tile, int kSlots, bool kBulk>
void launch_tiles(const Gemv& gemv, Queue queue, int rounds = 0) {
  require_multiple(kSlots, slots_per_output(gemv), "tiles");
  const BlockSums block{kSlots, columns_for(gemv.rows), chunk_count<Tile>(gemv)};
  launch(block.columns == 1   ? tiled_gemv<Tile, kSlots, 1, kBulk>
         : block.columns == 8 ? tiled_gemv<Tile, kSlots, 8, kBulk>
                              : tiled_gemv<Tile, kSlots, 16, kBulk>,
         {block.blocks(gemv), warps_for(block.parts) * kWarp,
          shared_bytes<Tile>(gemv, kSlots, rounds)},
         queue, gemv, stages_for(block.parts, rounds));
}

template <class Tile>
void launch_bulk(const Gemv& gemv, Queue queue, int tiles, int rounds) {
  require(tiles == 1 || tiles == 2, "tiles", "is neither 1 nor 2");
  tiles == 1 ? launch_tiles<Tile, 1, true>(gemv, queue, rounds)
             : launch_tiles<Tile, 2, true>(gemv, queue, rounds);
}

int64_t shared_bytes(const Gemv& gemv, int slots, int rounds) {
  return with_format<int64_t>(gemv.weights.encoding, "weights.encoding", [&]<Tiled F>(F) {
    return shared_bytes<TileProduct<F::kEncoding>>(gemv, slots, rounds);
  });
}

}  // namespace tiled

template <Encoding kEncoding>
ABBA_PER_FORMAT void tiled_direct(const Gemv& gemv, Queue queue, int tiles) {
  using Tile = TileProduct<kEncoding>;
  switch (tiles) {
    case 1: return tiled::launch_tiles<Tile, 1, false>(gemv, queue);
    case 2: return tiled::launch_tiles<Tile, 2, false>(gemv, queue);
    case 4: return tiled::launch_tiles<Tile, 4, false>(gemv, queue);
    default: refuse("tiles", "is not 1, 2 or 4");
  }
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void tiled_bulk(const Gemv& gemv, Queue queue, int tiles) {
  tiled::launch_bulk<TileProduct<kEncoding>>(gemv, queue, tiles, tiled::kAllRounds);
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void tiled_ring(const Gemv& gemv, Queue queue, int rounds) {
  require_within(rounds, 1, tiled::kAllRounds, "rounds");
  tiled::launch_bulk<TileProduct<kEncoding>>(gemv, queue, slots_per_output(gemv), rounds);
}

void tiled_direct(const Gemv& gemv, Queue queue, int tiles) {
  check(gemv, Order::tiles);
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<Tiled F>(F) { tiled_direct<F::kEncoding>(gemv, queue, tiles); });
}

void tiled_bulk(const Gemv& gemv, Queue queue, int tiles) {
  check(gemv, Order::tiles);
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<Tiled F>(F) { tiled_bulk<F::kEncoding>(gemv, queue, tiles); });
}

void tiled_ring(const Gemv& gemv, Queue queue, int rounds) {
  check(gemv, Order::tiles);
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<Tiled F>(F) { tiled_ring<F::kEncoding>(gemv, queue, rounds); });
}

int64_t tiled_direct_shared_bytes(const Gemv& gemv, int tiles) {
  return tiled::shared_bytes(gemv, tiles, 0);
}

int64_t tiled_bulk_shared_bytes(const Gemv& gemv, int tiles) {
  return tiled::shared_bytes(gemv, tiles, tiled::kAllRounds);
}

int64_t tiled_ring_shared_bytes(const Gemv& gemv, int rounds) {
  return tiled::shared_bytes(gemv, slots_per_output(gemv), rounds);
}

}  // namespace abba::cuda
