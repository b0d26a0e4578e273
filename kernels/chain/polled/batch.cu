// The polled chain of tiled weights for 2 to 8 rows of x, which stay in registers. A block an SM,
// whose warps have three roles:
//
//   producer     keeps the ring of weights full
//   multipliers  each hold a pair of blocks of k, and multiply that pair of every tile
//   adders       add up the pairs' sums in order, and post the outputs
//
// A k with more pairs than there are multipliers is taken in passes. An item is one pass of one
// slot (gemv/slots.hpp). Item n arrives in stage n mod `stages` of the ring, where each multiplier
// then puts its sums in place of its codes. Each row's norm is worked out by one block, and posted.

#include <climits>

#include "kernels/chain/polled/norm.cuh"
#include "kernels/chain/polled/route.cuh"
#include "kernels/gemv/tile_product.cuh"

namespace abba::cuda {
namespace polled::batch {

constexpr int kPairs = kChunk / 2;  // multipliers a chunk
constexpr int kMostPassChunks = 6;
constexpr int kMultipliers = kMostPassChunks * kPairs;
constexpr int kAdders = 3;
constexpr int kThreads = (kMultipliers + kAdders + 1) * kWarp;

constexpr int kFewestStages = 3;
constexpr int kMostStages = 12;
// A larger ring would leave too little of the L1 for the loads of x, and more copies in flight
// would queue in front of them.
constexpr int kRingBytes = 162 << 10;
constexpr int kWindowBytes = 48 << 10;
constexpr int kSlotSumBytes = kWarp * sizeof(float4);

template <class Tile>
constexpr int kStageBytes = kMostPassChunks* kChunkBytes<Tile>;

struct LinkPlan : RoutedLink {
  int chunks;
  int pass_chunks;
  int normed_mailbox;  // of the norm's y
};

struct ChainPlan : RoutedChain<LinkPlan> {
  int batch;
  int stages;
  int window;  // copies in flight
  int ring_at;
};

// The start of shared memory. Each slot's totals between passes follow it, and then the ring.
struct alignas(128) Header {
  struct Stage {
    uint64_t full, multiplied, empty;
  } stages[kMostStages];
  Mailboxes mailboxes;
  float warp_sums[2][kWarp];
};

__device__ inline Header& header() { return *in_shared<Header>(0); }

// Each warp goes through all of the block's items, so none can miss a phase.
struct Cursor {
  int stage = 0;
  int phase = 0;

  __device__ Header::Stage& barriers() const { return header().stages[stage]; }
  template <class Tile>
  __device__ std::byte* weights(const ChainPlan& chain) const {
    return in_shared<std::byte>(chain.ring_at + stage * kStageBytes<Tile>);
  }
  __device__ void advance(const ChainPlan& chain) {
    if (++stage < chain.stages) return;
    stage = 0;
    ++phase;
  }
};

// Where a pair's codes begin, and so its sums.
template <class Tile>
__device__ constexpr int pair_at(unsigned pair) {
  using Layout = typename Tile::Layout;
  return 2 * pair / Tile::kSpan * Layout::kBytes +
         2 * pair % Tile::kSpan * tile::kPairs * Layout::kCodePiece;
}

template <class Tile>
__device__ void produce(const ChainPlan& chain) {
  prefetch_norm_weights(chain);
  Cursor next;
  Cursor oldest;
  int in_flight = 0;
  for (int index = 0; index < chain.count; ++index) {
    const LinkPlan& link = chain.links[index];
    const Share share(link);
    const int pass_bytes = link.pass_chunks * kChunkBytes<Tile>;
    for (int at = 0; at < link.output_bytes; at += pass_bytes) {
      const int bytes = min(pass_bytes, link.output_bytes - at);
      for (int slot = 0; slot < share.outputs << link.gated; ++slot, next.advance(chain)) {
        if (++in_flight > chain.window) {
          await_phase(&oldest.barriers().full, oldest.phase);
          oldest.advance(chain);
        }
        await_phase(&next.barriers().empty, next.phase - 1);
        show_barriers_to_copies();  // and the sums that were written there
        const int64_t tile = share.output(slot >> link.gated);
        expect_bytes(&next.barriers().full, bytes);
        bulk_copy(next.weights<Tile>(chain),
                  link.matrices[slot & link.gated] + tile * link.output_bytes + at, bytes,
                  &next.barriers().full);
      }
    }
  }
}

template <class Tile>
__device__ void normalize(const LinkPlan& link, int row, std::byte* mailboxes) {
  const BlockNorm<Tile::kType> norm(link, row, mailboxes, header().warp_sums);
#pragma unroll
  for (int i = 0; i < norm.kFold; ++i) {
    const int col = norm.col_of(i);
    if (col < link.cols)
      post(mailboxes + link.normed_mailbox + 2 * (row * link.cols + col), norm.y[i]);
  }
#pragma unroll
  for (int i = 0; i < norm.kFold; ++i) {
    const float group_sum = Tile::kTakesGroupSums ? norm.group_sum(i) : 0;
    if (norm.col_of(i) < link.cols) norm.store(i, group_sum);
  }
}

// A multiplier's two blocks of x, which are zeros past the last block and the last row.
template <class Tile>
class HeldX {
 public:
  __device__ HeldX(const ChainPlan& chain, int index, int first_block) {
    const LinkPlan& link = chain.links[index];
    const int row = lane_id() / 4;
    const int first = first_block * Tile::kWeights + lane_id() % 4 * kOctet;
    const std::byte* from = index == 0 ? static_cast<const std::byte*>(chain.x)
                                       : header().mailboxes.await() +
                                             (link.has_norm ? link.normed_mailbox : link.x_mailbox);
    from += 2 * (row * link.cols + first);
    const auto exists = [&](int i) {
      return row < chain.batch && first + i / Tile::kXLoads * Tile::kWeights < link.cols;
    };
    const auto address = [&](int i) { return from + i * 4 * sizeof(uint4); };
    uint4 words[2 * Tile::kXLoads];
    if (index == 0) {
#pragma unroll
      for (int i = 0; i < 2 * Tile::kXLoads; ++i) {
        words[i] = exists(i) ? *reinterpret_cast<const uint4*>(address(i)) : uint4{};
      }
    } else {
      // A norm keeps every block waiting, and polling all of its y would crowd the L2.
      uint4 sample[1];
      if (link.has_norm) receive(sample, exists, address);
      receive(words, exists, address);
    }
#pragma unroll
    for (int i = 0; i < 2 * Tile::kXLoads; ++i) x_[i / Tile::kXLoads][i % Tile::kXLoads] = words[i];
#pragma unroll
    for (int b = 0; b < 2; ++b) {
      sums_[b] = Tile::kTakesGroupSums && link.norm.gives_group_sums ? sums_of_a_norm(x_[b])
                                                                     : sums_of_x<Tile>(x_[b]);
      Tile::arrange(x_[b]);
    }
  }

  // The upper and lower row's sums for this lane's first column, and then for its second.
  __device__ float4 times(const Chunk<Tile, true>& tiles, int first_block) const {
    typename Tile::Scales scales[2];
    tiles.scales(scales, first_block);
    float2 pairs[2] = {};
#pragma unroll
    for (int b = 0; b < 2; ++b) {
      add_block<Tile>(pairs, tiles.codes(first_block + b), scales[b], x_[b], sums_[b]);
    }
    return {pairs[0].x, pairs[0].y, pairs[1].x, pairs[1].y};
  }

 private:
  // In the order of BlockNorm::group_sum().
  __device__ static GroupSums<Tile> sums_of_a_norm(const typename Tile::X& x) {
    const float sum = warp_sum<4>(octet_sum(x[0], Tile::kType) + octet_sum(x[1], Tile::kType));
    GroupSums<Tile> sums;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      sums.of[0].upper[i] = __shfl_sync(kAllLanes, sum, (lane_id() % 4 * 2 + i) * 4);
    }
    return sums;
  }

  typename Tile::X x_[2];
  GroupSums<Tile> sums_[2];
};

template <class Tile>
__device__ void multiply(const ChainPlan& chain, int warp) {
  Cursor item;
#pragma unroll 1
  for (int index = 0; index < chain.count; ++index) {
    const LinkPlan& link = chain.links[index];
    const Share share(link);
    // The blocks with the fewest outputs have the norms.
    if (const int row = gridDim.x - 1 - share.first;
        link.has_norm && row < chain.batch && warp < kNormWarps) {
      normalize<Tile>(link, row, header().mailboxes.await());
    }
    const int slots = share.outputs << link.gated;
#pragma unroll 1
    for (int chunk = 0; chunk < link.chunks && slots > 0; chunk += link.pass_chunks) {
      const auto each_item = [&](const auto& visit) {
#pragma unroll 1
        for (int slot = 0; slot < slots; ++slot, item.advance(chain)) {
          await_phase(&item.barriers().full, item.phase);
          visit(item.weights<Tile>(chain));
          arrive(&item.barriers().multiplied);
        }
      };
      const int blocks =
          min(link.pass_chunks * kChunk, link.cols / Tile::kWeights - chunk * kChunk);
      if (2 * warp >= blocks) {
        each_item([](std::byte*) {});
        continue;
      }
      const HeldX<Tile> x(chain, index, chunk * kChunk + 2 * warp);
      each_item([&](std::byte* weights) {
        const float4 sums = x.times({weights, blocks}, 2 * warp);
        __syncwarp();
        reinterpret_cast<float4*>(weights + pair_at<Tile>(warp))[lane_id()] = sums;
      });
    }
  }
}

__device__ inline void add(float4& total, const float4& more) {
  total = {total.x + more.x, total.y + more.y, total.z + more.z, total.w + more.w};
}

// Adds an item's chunks to `total`. Pairs past the end of k have no sums.
template <class Tile>
__device__ void add_item(float4& total, const std::byte* item, int pairs) {
#pragma unroll 2
  for (int first = 0; first < pairs; first += kPairs, item += kChunkBytes<Tile>) {
    float4 chunk = {};
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      if (first + i >= pairs) continue;
      add(chunk, reinterpret_cast<const float4*>(item + pair_at<Tile>(i))[lane_id()]);
    }
    add(total, chunk);
  }
}

template <class Tile>
__device__ void finish_output(const ChainPlan& chain, const LinkPlan& link, int tile,
                              const float4& sums, const float4& up, std::byte* mailboxes) {
  float y[4] = {sums.x, sums.y, sums.z, sums.w};
  const float ups[4] = {up.x, up.y, up.z, up.w};
  if (link.epilogue != Epilogue::none) {
#pragma unroll
    for (int i = 0; i < 4; ++i) y[i] = activate(link.epilogue, link.cap, y[i], ups[i]);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int output = tile * tile::kRows + lane_id() / 4 + i % 2 * 8;
    const int row = lane_id() % 4 * 2 + i / 2;
    const bool stores = output < link.rows && row < chain.batch;
    const int at = row * link.rows + output;
    if (link.y_mailbox != kNoMailbox) {
      post_output<Tile::kType>(mailboxes + link.y_mailbox, link.y_type, at, y[i], stores, 4);
    }
    if (stores && link.y != nullptr) store_one({link.y, link.y_type}, at, y[i]);
  }
}

// The adders take a link's outputs in turn.
template <class Tile>
__device__ void add_up(const ChainPlan& chain, int adder) {
  if (adder == 0) header().mailboxes.open(chain);
  std::byte* mailboxes = header().mailboxes.await();
  Cursor item;
#pragma unroll 1
  for (int index = 0; index < chain.count; ++index) {
    const LinkPlan& link = chain.links[index];
    const Share share(link);
#pragma unroll 1
    for (int chunk = 0; chunk < link.chunks; chunk += link.pass_chunks) {
      const int pairs =
          min(link.pass_chunks * kPairs, ceil_div(link.cols, 2 * Tile::kWeights) - chunk * kPairs);
      const bool last = chunk + link.pass_chunks >= link.chunks;
      float4 gate = {};
#pragma unroll 1
      for (int slot = 0; slot < share.outputs << link.gated; ++slot, item.advance(chain)) {
        const unsigned output = slot >> link.gated;
        const bool mine = output % kAdders == adder;
        float4* kept = in_shared<float4>(sizeof(Header) + slot * kSlotSumBytes) + lane_id();
        float4 total = mine && chunk > 0 ? *kept : float4{};
        await_phase(&item.barriers().multiplied, item.phase);
        if (mine) add_item<Tile>(total, item.weights<Tile>(chain), pairs);
        arrive(&item.barriers().empty);
        if (!mine) continue;
        if (!last) {
          *kept = total;
        } else if (link.gated != 0 && slot % 2 == 0) {
          gate = total;
        } else {
          finish_output<Tile>(chain, link, share.output(output), link.gated != 0 ? gate : total,
                              total, mailboxes);
        }
      }
    }
    // A slot's totals may have another adder in the next link.
    asm volatile("bar.sync 2, %0;" ::"n"(kAdders * kWarp) : "memory");
  }
}

template <class Tile>
__global__ void __launch_bounds__(kThreads, 1)
    polled_batch(const __grid_constant__ ChainPlan chain) {
  const int warp = warp_id();
  if (lane_id() == 0 && warp < chain.stages) {
    init_counting_barrier(&header().stages[warp].full, 1);
    init_barrier_of_warps(&header().stages[warp].multiplied, kMultipliers);
    init_barrier_of_warps(&header().stages[warp].empty, kAdders);
  }
  if (lane_id() == 0 && warp == kMostStages) header().mailboxes.init();
  __syncthreads();
  release_next_kernel();
  if (warp == kMultipliers + kAdders) {
    if (lane_id() == 0) produce<Tile>(chain);
    return;
  }
  await_previous_kernel();
  warp < kMultipliers ? multiply<Tile>(chain, warp) : add_up<Tile>(chain, warp - kMultipliers);
}

template <class Tile>
std::optional<Planned<ChainPlan>> plan_of(std::span<const Link> links, const Capabilities& device) {
  ChainPlan chain = {};
  chain.batch = links.front().gemv.rows;
  const auto output_of = [](const Gemv& gemv) {
    return OutputShape{tile::kRows, tile_row_bytes<Tile>(gemv)};
  };
  if (chain.batch > std::min(kMmaColumns, device.multiprocessors) ||
      !route(chain, links, device.multiprocessors, output_of)) {
    return std::nullopt;
  }
  Space mailboxes{chain.mailbox_bytes};
  int64_t kept_slots = 0;
  for (int i = 0; i < chain.count; ++i) {
    LinkPlan& link = chain.links[i];
    link.chunks = chunk_count<Tile>(links[i].gemv);
    if (link.chunks == 0 || int64_t{chain.batch} * link.rows > INT_MAX / 4) return std::nullopt;
    const int passes = ceil_div(link.chunks, kMostPassChunks);
    link.pass_chunks = ceil_div(link.chunks, passes);
    if (link.has_norm) link.normed_mailbox = mailboxes.take(2 * chain.batch * link.cols);
    if (passes > 1)
      kept_slots = std::max<int64_t>(kept_slots, (link.fewest_outputs + 1) << link.gated);
  }
  const int64_t fixed = sizeof(Header) + kept_slots * kSlotSumBytes;
  const int64_t stages = (device.shared_bytes - fixed) / kStageBytes<Tile>;
  if (stages < kFewestStages || mailboxes.bytes > kSideBytes) return std::nullopt;
  chain.mailbox_bytes = static_cast<int>(mailboxes.bytes);
  chain.ring_at = static_cast<int>(fixed);
  chain.stages = static_cast<int>(std::min<int64_t>(stages, kMostStages));
  chain.stages = std::clamp(kRingBytes / kStageBytes<Tile>, kFewestStages, chain.stages);
  chain.window = std::clamp(kWindowBytes / kStageBytes<Tile>, 2, chain.stages);
  return Planned<ChainPlan>{chain, chain.ring_at + chain.stages * kStageBytes<Tile>};
}

}  // namespace polled::batch

bool can_chain_batch(std::span<const Link> links, const Capabilities& device) {
  const auto tiled = [](const Link& link) { return can_be_tiled(link.gemv.weights); };
  return are_chainable(links, device) && links.front().gemv.rows > 1 &&
         std::ranges::all_of(links, tiled) &&
         with_format<bool>(
             links.front().gemv.weights.encoding, "weights.encoding", [&]<Tiled F>(F) {
               return polled::batch::plan_of<TileProduct<F::kEncoding>>(links, device).has_value();
             });
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void run_batch_chain(std::span<const Link> links, const Capabilities& device,
                                     std::byte* workspace, Queue queue) {
  using namespace polled::batch;
  using Tile = TileProduct<kEncoding>;
  launch_chain(polled_batch<Tile>, plan_of<Tile>(links, device).value(), kThreads,
               device.multiprocessors, workspace, queue);
}

void run_batch_chain(std::span<const Link> links, const Capabilities& device, std::byte* workspace,
                     Queue queue) {
  check_links(links, Order::tiles);
  require(can_chain_batch(links, device), "links",
          "cannot run as a chain of a batch on this device");
  with_format(links.front().gemv.weights.encoding, "weights.encoding",
              [&]<Tiled F>(F) { run_batch_chain<F::kEncoding>(links, device, workspace, queue); });
}

bool try_lone_batch(const Gemv& gemv, Queue queue) {
  const Link link{.gemv = gemv};
  check_links({&link, 1}, Order::tiles);
  const Capabilities device{
      Backend::cuda, 10 * current_attribute(cudaDevAttrComputeCapabilityMajor),
      current_multiprocessors(), current_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)};
  if (!can_chain_batch({&link, 1}, device)) return false;
  run_batch_chain({&link, 1}, device, nullptr, queue);
  return true;
}

}  // namespace abba::cuda
