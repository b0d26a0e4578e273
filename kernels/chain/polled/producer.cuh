#pragma once

// The block's list of items, and the warp that keeps their weights coming.

#include "kernels/chain/polled/loans.cuh"

namespace abba::cuda::polled {

__device__ inline int item_count(const ChainPlan& chain) {
  int count = 0;
#pragma unroll
  for (const LinkPlan& link : chain.links) count += items_of(link);
  return count;
}

// After a norm all of x is there, and items go output by output, so that the first outputs are
// ready early. Otherwise they go chunk by chunk, so that the last part of x to be made is needed
// last.
template <class Tile>
__device__ void list_item(const ChainPlan& chain, unsigned number) {
  int index = 0;
  unsigned within = number;
#pragma unroll
  for (int i = 0; i + 1 < kMaxLinks; ++i) {
    const unsigned count = items_of(chain.links[i]);
    if (index != i || within < count) continue;
    within -= count;
    ++index;
  }
  const LinkPlan& link = chain.links[index];
  const Share share(link);
  const Loan loan = loan_of(link);
  const unsigned slots = share.outputs << link.gated;
  const bool borrowed = within < loan.borrowed;
  unsigned inner = link.has_norm ? link.chunks : slots;
  unsigned place = within - loan.borrowed + loan.lent;
  if (borrowed) {
    inner = link.loans.lenders.count;
    place = loan.rank + within * link.loans.borrowers.count;
  } else if (within < loan.lent * (slots - 1)) {
    inner = slots - 1;
    place = within;
  }
  const unsigned chunk = link.has_norm ? place % inner : place / inner;
  const unsigned slot = link.has_norm ? place / inner : place % inner;
  // What it borrows is like one more output, after the block's own.
  const unsigned output = borrowed ? share.outputs : slot >> link.gated;
  const unsigned sums = borrowed ? slots * link.chunks + within : slot * link.chunks + chunk;
  const int64_t tile = borrowed ? lent_tile(link, slot) : share.output(output);
  const unsigned stage = number % chain.stages;
  constexpr unsigned kBytes = kChunkBytes<Tile>;
  constexpr unsigned kFloat = sizeof(float);
  constexpr unsigned kBarrier = sizeof(uint64_t);
  item_at(number) = {
      .data = {chain.ring_at + stage * kBytes, link.x_at + chunk * kChunk * Tile::kWeights * 2,
               link.x_sums_at + chunk * kChunk * Tile::kGroups * kFloat,
               link.sums_at + sums * tile::kRows * kFloat},
      .signals = {stage * 2 * kBarrier, number / chain.stages, link.ready_at + chunk * kBarrier,
                  link.summed_at + output * kBarrier},
      .source = link.matrices[slot & link.gated] + tile * link.output_bytes + chunk * kBytes,
      .bytes = min(kBytes, link.output_bytes - chunk * kBytes),
      .blocks = link.cols / Tile::kWeights - chunk * kChunk};
}

__device__ inline StageBarriers& stage_of(const Item::Signals& signals) {
  return *in_shared<StageBarriers>(signals.stage);
}

__device__ inline void request(const Item& item) {
  uint64_t* full = &stage_of(item.signals).full;
  expect_bytes(full, item.bytes);
  bulk_copy(in_shared<std::byte>(item.data.weights), item.source, item.bytes, full);
}

// The barriers of a link's chunks and outputs. Each warp of its `warps` makes some.
__device__ inline void init_link_barriers(const LinkPlan& link, int warp, int warps) {
  for (int i = warp; i < link.chunks; i += warps) {
    init_barrier_of_warps(in_shared<uint64_t>(link.ready_at) + i, 1);
  }
  const Loan loan = loan_of(link);
  const int outputs = Share(link).outputs;
  for (int i = warp; i < outputs + min(loan.borrowed, 1); i += warps) {
    const int own = (link.chunks << link.gated) - (i == outputs - 1 ? loan.lent : 0);
    init_barrier_of_warps(in_shared<uint64_t>(link.summed_at) + i,
                          i < outputs ? own : loan.borrowed);
  }
}

// Every instruction here is taken from the token mixer on the same SM, so few warps list the items.
// A warp makes barriers one at a time, so all share that work. Each of the first requests needs
// only its own warp's, and goes out before the rest is done.
template <class Tile>
__device__ void prepare_block(const ChainPlan& chain, int warp) {
  constexpr int kListers = 7;
  constexpr int kWarpsOfALink = 2;
  static_assert(kFirstWindow <= kListers && kListers + kMaxLinks * kWarpsOfALink < kWarps);
  int count = 0;
  if (warp < kListers) {
    count = item_count(chain);
    for (int number = lane_id() * kListers + warp; number < count; number += kListers * kWarp) {
      list_item<Tile>(chain, number);
    }
  }
  if (lane_id() == 0) {
    for (int stage = warp; stage < chain.stages; stage += kWarps) {
      init_barrier_of_warps(&header().stages[stage].empty, 1);
      init_counting_barrier(&header().stages[stage].full, 1);
    }
    show_barriers_to_copies();
    if (warp < min(kFirstWindow, count)) request(item_at(warp));

    if (const int rank = warp - kListers; rank >= 0 && rank < kMaxLinks * kWarpsOfALink) {
      init_link_barriers(chain.links[rank % kMaxLinks], rank / kMaxLinks, kWarpsOfALink);
      if (rank < kMaxLinks) init_barrier_of_warps(&header().normed[rank], kMultipliers);
    }
    if (warp == kWarps - 1) header().mailboxes.init();
  }
  __syncthreads();
}

// Whether the previous kernel has ended.
__device__ inline bool has_started() {
  return __all_sync(kAllLanes, header().mailboxes.are_open());
}

// While the ring is full, goes on asking the L2 for items before `end`, at about the memory's rate.
// Returns the first that it has not asked for.
__device__ inline int prefetch_while_full(const Item::Signals& awaited, int next, int end) {
  constexpr int kItems = 2;
  constexpr unsigned kCycles = 600;

  constexpr unsigned kNapNanoseconds = 100;
  const auto now = [] { return __shfl_sync(kAllLanes, static_cast<unsigned>(clock()), 0); };
  for (unsigned last = now(); next < end;) {
    if (__all_sync(kAllLanes, has_phase_ended(&stage_of(awaited).empty, awaited.phase - 1))) break;
    const unsigned interval = has_started() ? kCycles : 2 * kCycles;
    if (now() - last < interval) {
      __nanosleep(kNapNanoseconds);
      continue;
    }
    if (const int mine = next + lane_id(); mine < min(next + kItems, end)) {
      bulk_prefetch(item_at(mine).source, item_at(mine).bytes);
    }
    last = now() - last > 2 * interval ? now() : last + interval;
    next = min(next + kItems, end);
  }
  return next;
}

// While the last weights are multiplied, the memory can start on what the next kernel reads.
__device__ inline void prefetch_next(const NextWeights& next) {
  constexpr int kRounds = 3;
  constexpr int kRoundBytes = 8 << 10;
  constexpr unsigned kRoundNanoseconds = 300;
  for (int round = 0; round < kRounds; ++round) {
    __nanosleep(kRoundNanoseconds);
    prefetch_share(next, round, kRoundBytes);
  }
}

// Several lanes request at once. One thread among busy multipliers gets too few turns to keep up.
__device__ inline void produce(const ChainPlan& chain) {
  constexpr int kBatch = 4;
  constexpr int kLookahead = 48;
  if (lane_id() == 0) prefetch_norm_weights(chain);
  const int count = item_count(chain);
  int prefetched = 0;
  for (int first = kFirstWindow; first < count; first += kBatch) {
    const int last = min(first + kBatch, count) - 1;
    const int number = min(first + lane_id(), last);
    const Item item = item_at(number);
    const int window = has_started() ? chain.window : kFirstWindow;
    const Item::Signals earlier = item_at(max(0, number - window)).signals;
    await_phase(&stage_of(earlier).full, earlier.phase);
    if (chain.prefetches) {
      prefetched =
          prefetch_while_full(item.signals, max(prefetched, first), min(count, first + kLookahead));
    }
    await_phase(&stage_of(item.signals).empty, item.signals.phase - 1);
    __syncwarp();
    if (first + lane_id() <= last) request(item);
    __syncwarp();
  }
  if (lane_id() == 0) prefetch_next(chain.next);
}

}  // namespace abba::cuda::polled
