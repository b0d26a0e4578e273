// The ternary and affine GEMVs on tensor cores. A block takes a few 16-row tiles through all of k;
// its warps take a chunk at a time. The versions differ in how the weights arrive:
//
//   direct  into registers, after a prefetch of the block's tiles into the L2
//   bulk    into shared memory, all requested before the previous kernel has ended
//   ring    the same, but with room for only some chunks: a warp refills the room that it has used
//
// The mma's 8 columns hold a chunk's 8 blocks for one row of x, and otherwise 8 rows.

#include "kernels/common/bulk_copy.cuh"
#include "kernels/gemv/tile_formats.cuh"

namespace abba::cuda {
namespace tiled {

constexpr int kMaxWarps = 9;  // a ternary k of 17,408 in two even rounds

constexpr int kAllRounds = 1 << 16;

// A round is a chunk for each warp, and shared memory has room for `rounds` of them.
int warps_for(int chunks) { return ceil_div(chunks, std::max(1, ceil_div(chunks, kMaxWarps))); }
int rooms_for(int chunks, int rounds) { return std::min(chunks, rounds * warps_for(chunks)); }

struct Arrival {
  uint64_t* barrier;
  int use;
};

template <class Format, int kLoads>
__device__ void load_block(uint4 (&x)[kLoads], const Gemv& gemv, int row, int block) {
  const auto* at = static_cast<const uint4*>(
      offset(row_of(gemv.x, row), block * Format::kWeights + lane_id() % 4 * kOctet).data);
  const bool present = block < gemv.weights.cols / Format::kWeights;
  if (rows_are_aligned(gemv.x)) {
#pragma unroll
    for (int j = 0; j < kLoads; ++j) x[j] = present ? at[4 * j] : uint4{};
  } else {
#pragma unroll
    for (int j = 0; j < kLoads; ++j) x[j] = load_narrow(at + 4 * j, present ? kOctet : 0);
  }
}

// The sums of x for this lane's two columns, which are `step` apart in the caller's group sums.
template <class Format>
__device__ Sums x_sums_of(const Gemv& gemv, const typename Format::X& x, int row, int block,
                          int2 step) {
  if (Format::kPlanes == 1 || gemv.group_sums == nullptr) return column_sums<Format::kType>(x);
  const int blocks = gemv.weights.cols / Format::kWeights;
  Sums sums;
#pragma unroll
  for (int i = 0; i < 2; ++i, row += step.x, block += step.y) {
    if (row >= gemv.rows || block >= blocks) continue;
    sums.upper[i] = gemv.group_sums[int64_t{row} * blocks + block];
  }
  return sums;
}

template <class Format, int kSlots, bool kBulk>
__device__ void chunk_of_one_row(const Gemv& gemv, const Chunk<Format, kBulk> (&tiles)[kSlots],
                                 int chunk, Arrival arrival, const BlockSums& block,
                                 float* shared) {
  uint4 codes[kChunk];
  const auto load_codes = [&](int slot) {
#pragma unroll
    for (int b = 0; b < kChunk; ++b) codes[b] = tiles[slot].codes(b);
  };
  if constexpr (!kBulk) load_codes(0);
  await_previous_kernel();
  typename Format::X x;
  load_block<Format>(x, gemv, 0, chunk * kChunk + lane_id() / 4);
  const Sums x_sums = x_sums_of<Format>(gemv, x, 0, chunk * kChunk + lane_block(), {0, 1});
  if constexpr (kBulk) await_bytes(arrival.barrier, arrival.use);

#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    if (!kBulk && slot > 0) load_codes(slot);
    multiply_one_row<Format>(
        [&](int b) { return kBulk ? tiles[slot].codes(b) : codes[b]; },
        {tiles[slot].scales(lane_block()), tiles[slot].scales(lane_block() + 1)}, x, x_sums,
        block.at(shared, chunk, slot, 0));
  }
}

template <int kSets, class Format, int kSlots, bool kBulk>
__device__ void chunk_of_many_rows(const Gemv& gemv, const Chunk<Format, kBulk> (&tiles)[kSlots],
                                   int chunk, Arrival arrival, const BlockSums& block,
                                   float* shared) {
  await_previous_kernel();
  if constexpr (kBulk) await_bytes(arrival.barrier, arrival.use);
  const int first_row = block.first_row(gemv);
  Sums totals[kSlots][kSets];
#pragma unroll 1
  for (int first = 0; first < kChunk; first += 2) {
    uint4 codes[2][kSlots];
    typename Format::Scales scales[2][kSlots];
#pragma unroll
    for (int i = 0; i < 2 * kSlots; ++i) {
      codes[i % 2][i / 2] = tiles[i / 2].codes(first + i % 2);
      scales[i % 2][i / 2] = tiles[i / 2].scales(first + i % 2);
    }
#pragma unroll
    for (int set = 0; set < kSets; ++set) {
      typename Format::X x[2];
      float2 pairs[kSlots][2] = {};
#pragma unroll
      for (int b = 0; b < 2; ++b) {
        load_block<Format>(x[b], gemv, lane_row(gemv, first_row, set), chunk * kChunk + first + b);
      }
#pragma unroll
      for (int b = 0; b < 2; ++b) {
        const Sums x_sums =
            x_sums_of<Format>(gemv, x[b], first_row + set * kMmaColumns + lane_id() % 4 * 2,
                              chunk * kChunk + first + b, {1, 0});
#pragma unroll
        for (int slot = 0; slot < kSlots; ++slot) {
          const Sums sums = Format::code_sums(codes[b][slot], x[b]);
#pragma unroll
          for (int i = 0; i < 2; ++i) {
            Format::add_scaled(pairs[slot][i], sums.upper[i], sums.lower[i], x_sums.upper[i],
                               scales[b][slot]);
          }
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

// Shared memory is the sums; for bulk copies, then `rooms` chunks of tiles, and a barrier for each.
template <class Format, int kSlots, int kColumns, bool kBulk>
__global__ void __launch_bounds__(kMaxWarps* kWarp, kColumns == 1 ? 3 : 1)
    tiled_gemv(const __grid_constant__ Gemv gemv, int rooms) {
  constexpr int kBytes = kChunkBytes<Format>;
  extern __shared__ __align__(128) float shared[];
  const BlockSums block{kSlots, kColumns, chunk_count<Format>(gemv)};
  const int bytes = static_cast<int>(tile_row_bytes<Format>(gemv));
  const int warps = blockDim.x / kWarp;
  const int warp = warp_id();
  auto* staged = reinterpret_cast<std::byte*>(shared + block.floats());
  auto* barriers = reinterpret_cast<uint64_t*>(staged + rooms * kSlots * kBytes);

  const std::byte* weights[kSlots];
#pragma unroll
  for (int i = 0; i < kSlots; ++i) {
    const int slot = block.first_slot(gemv) + i;
    const int64_t index = clamped_index(gemv, slot, ceil_div(gemv.weights.rows, tile::kRows));
    weights[i] = slot_matrix(gemv, slot).data + index * bytes;
  }
  const auto request = [&](int chunk, int room) {
    const int size = min(kBytes, bytes - chunk * kBytes);
    expect_bytes(barriers + room, kSlots * size);
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      bulk_copy(staged + (room * kSlots + i) * kBytes, weights[i] + chunk * kBytes, size,
                barriers + room);
    }
  };
  if constexpr (kBulk) {
    for (int room = warp; room < rooms && lane_id() == 0; room += warps) {
      init_barrier(barriers + room);
      request(room, room);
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

  for (int chunk = warp, room = warp, use = 0; chunk < block.parts; chunk += warps, room += warps) {
    if (room >= rooms) {
      room = warp;
      ++use;
    }
    const Arrival arrival{barriers + room, use};
    Chunk<Format, kBulk> tiles[kSlots];
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      tiles[i] = {kBulk ? staged + (room * kSlots + i) * kBytes : weights[i] + chunk * kBytes,
                  gemv.weights.cols / Format::kWeights - chunk * kChunk};
    }
    if constexpr (kColumns == 1) {
      chunk_of_one_row(gemv, tiles, chunk, arrival, block, shared);
    } else {
      chunk_of_many_rows<kColumns / kMmaColumns>(gemv, tiles, chunk, arrival, block, shared);
    }
    if (kBulk && chunk + rooms < block.parts) {
      __syncwarp();
      if (lane_id() == 0) request(chunk + rooms, room);
    }
  }
  block.finish(gemv, shared, block.first_slot(gemv), block.first_row(gemv));
}

int columns_for(int rows) { return rows == 1 ? 1 : rows <= kMmaColumns ? 8 : 16; }

template <class Format>
int64_t shared_bytes(const Gemv& gemv, int slots, int rounds) {
  const int64_t chunks = chunk_count<Format>(gemv);
  const int64_t rooms = rooms_for(chunk_count<Format>(gemv), rounds);
  return chunks * slots * columns_for(gemv.rows) * tile::kRows * size_of(Scalar::f32) +
         rooms * (slots * kChunkBytes<Format> + 8);
}

template <int kSlots, bool kBulk>
void launch_tiles(const Gemv& gemv, Queue queue, int rounds = 0) {
  check(gemv, Order::tiles);
  require_multiple(kSlots, slots_per_output(gemv), "tiles");
  with_format(gemv.weights.encoding, [&]<class Format>(Format) {
    const BlockSums block{kSlots, columns_for(gemv.rows), chunk_count<Format>(gemv)};
    launch(block.columns == 1   ? tiled_gemv<Format, kSlots, 1, kBulk>
           : block.columns == 8 ? tiled_gemv<Format, kSlots, 8, kBulk>
                                : tiled_gemv<Format, kSlots, 16, kBulk>,
           {block.blocks(gemv), warps_for(block.parts) * kWarp,
            shared_bytes<Format>(gemv, kSlots, rounds)},
           queue, gemv, rooms_for(block.parts, rounds));
  });
}

void launch_bulk(const Gemv& gemv, Queue queue, int tiles, int rounds) {
  require(tiles == 1 || tiles == 2, "tiles", "is neither 1 nor 2");
  tiles == 1 ? launch_tiles<1, true>(gemv, queue, rounds)
             : launch_tiles<2, true>(gemv, queue, rounds);
}

int64_t shared_bytes(const Gemv& gemv, int slots, int rounds) {
  return with_format(gemv.weights.encoding, [&]<class Format>(Format) {
    return shared_bytes<Format>(gemv, slots, rounds);
  });
}

}  // namespace tiled

void tiled_direct(const Gemv& gemv, Queue queue, int tiles) {
  switch (tiles) {
    case 1: return tiled::launch_tiles<1, false>(gemv, queue);
    case 2: return tiled::launch_tiles<2, false>(gemv, queue);
    case 4: return tiled::launch_tiles<4, false>(gemv, queue);
    default: refuse("tiles", "is not 1, 2 or 4");
  }
}

void tiled_bulk(const Gemv& gemv, Queue queue, int tiles) {
  tiled::launch_bulk(gemv, queue, tiles, tiled::kAllRounds);
}

void tiled_ring(const Gemv& gemv, Queue queue, int rounds) {
  require_within(rounds, 1, tiled::kAllRounds, "rounds");
  tiled::launch_bulk(gemv, queue, slots_per_output(gemv), rounds);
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
