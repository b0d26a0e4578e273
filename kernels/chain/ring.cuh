#pragma once

// A chain's work, and the ring through which each warp receives its weights.
//
// A block takes whole outputs of each link, as evenly as they divide. Their chunks are its items,
// dealt to its warps in turn. Weights depend on nothing, so a warp requests its next items however
// many links ahead they lie. Its item i arrives in stage i mod kStages of its ring, in phase
// i / kStages of that stage's barrier.

#include "kernels/chain/chain.hpp"
#include "kernels/common/bulk_copy.cuh"
#include "kernels/gemv/tile_product.cuh"

namespace abba::cuda::chain {

inline constexpr int kThreads = kMaxChainedNorm / kOctet;
inline constexpr int kWarps = kThreads / kWarp;
inline constexpr int kStages = 2;
inline constexpr int kMaxItems = kWarp;  // of a warp, in a whole chain

struct Chain {
  Norm norms[kMaxLinks];  // of no rows where a link has none
  Gemv gemvs[kMaxLinks];
  int count;
  unsigned long long* arrivals;
};

// One block's share of one link.
struct Share {
  int first_slot;
  BlockSums sums;

  template <class Tile>
  ABBA_PORTABLE static Share of(const Gemv& gemv, int block, int blocks) {
    const int tiles = ceil_div(gemv.weights.rows, tile::kRows);
    const auto first = [&](int index) {
      return (tiles / blocks * index + ceil_div(tiles % blocks * index, blocks)) *
             slots_per_output(gemv);
    };
    return {first(block), {first(block + 1) - first(block), 1, chunk_count<Tile>(gemv)}};
  }
  ABBA_PORTABLE int items() const { return sums.slots * sums.parts; }
};

template <class Tile>
class Ring {
 public:
  struct Memory {
    alignas(128) std::byte chunks[kWarps][kStages][kChunkBytes<Tile>];
    uint64_t barriers[kWarps][kStages];
  };
  struct Item {
    const std::byte* weights;  // in shared memory
    int chunk;
    int slot;  // of the block's share
  };

  // The whole block makes its rings together.
  __device__ Ring(const Chain& chain, const Share* shares, Memory& memory, int warp)
      : memory_(memory), warp_(warp) {
    if (lane_id() < kStages) init_barrier(&memory.barriers[warp][lane_id()]);
    __syncthreads();
    plan(chain, shares);
  }

  // Only a few requests at a time: a burst from every SM would queue the running kernel's loads
  // behind it. Each waits for an earlier one; an item that does not exist arrives at once.
  __device__ void fill() {
    constexpr int kWindow = 7;
    for (int stage = 0; stage < kStages; ++stage) {
      const int earlier = stage * kWarps + warp_ - kWindow;
      if (earlier >= 0) await_phase(&memory_.barriers[earlier % kWarps][earlier / kWarps]);
      request(stage);
    }
  }

  // Waits for the warp's next item.
  __device__ Item front() const {
    const int place = __shfl_sync(kAllLanes, place_, used_);
    const unsigned stage = used_ % kStages;
    const unsigned phase = used_ / kStages;
    await_phase(&memory_.barriers[warp_][stage], phase);
    return {memory_.chunks[warp_][stage], place & 0xFFFF, place >> 16};
  }

  // Gives that item's stage to the one kStages after it.
  __device__ void pop() {
    __syncwarp();  // every lane has read the stage
    request(used_++ + kStages);
  }

 private:
  // Lane i works out the warp's item i, which keeps all such arithmetic out of the main loop.
  __device__ void plan(const Chain& chain, const Share* shares) {
    int link = 0;
    int index = lane_id();
    for (; link < chain.count; ++link) {
      const int count = ceil_div(max(shares[link].items() - warp_, 0), kWarps);
      if (index < count) break;
      index -= count;
    }
    if (link == chain.count) return;
    const Gemv& gemv = chain.gemvs[link];
    const int item = index * kWarps + warp_;
    const int slot = item / shares[link].sums.parts;
    const int chunk = item % shares[link].sums.parts;
    const int matrix_slot = shares[link].first_slot + slot;
    const int row_bytes = static_cast<int>(tile_row_bytes<Tile>(gemv));
    source_ = slot_matrix(gemv, matrix_slot).data +
              int64_t{slot_index(gemv, matrix_slot)} * row_bytes + chunk * kChunkBytes<Tile>;
    bytes_ = min(kChunkBytes<Tile>, row_bytes - chunk * kChunkBytes<Tile>);
    place_ = slot << 16 | chunk;
  }

  __device__ void request(unsigned index) {
    if (lane_id() != index) return;
    uint64_t* barrier = &memory_.barriers[warp_][index % kStages];
    expect_bytes(barrier, bytes_);
    if (bytes_ > 0) bulk_copy(memory_.chunks[warp_][index % kStages], source_, bytes_, barrier);
  }

  Memory& memory_;
  int warp_;
  unsigned used_ = 0;
  const std::byte* source_ = nullptr;
  int bytes_ = 0;
  int place_ = 0;
};

}  // namespace abba::cuda::chain
