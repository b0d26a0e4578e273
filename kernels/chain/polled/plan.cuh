#pragma once

// Where everything goes in a block's shared memory. Links two apart share theirs, which route.cuh
// shows to be safe.

#include "kernels/chain/polled/loans.cuh"
#include "kernels/chain/polled/route.cuh"

namespace abba::cuda::polled {

// About what an SM's multipliers take over a whole chain. Prefetching pays where the memory
// supplies less, as an H100's does, and only gets in their way on an H200.
inline constexpr float kMultipliedBytesPerCycle = 15;

// Lays out all of shared memory but the ring, and returns its size.
template <class Tile>
int64_t lay_out(ChainPlan& chain) {
  const auto outputs = [](const LinkPlan& link) -> int64_t {
    return link.fewest_outputs + (link.extra_outputs > 0 ? 1 : 0);
  };
  const auto items = [&](const LinkPlan& link) {
    const int borrowed = link.loans.fewest_borrowed + (link.loans.extra_borrowed > 0 ? 1 : 0);
    return (outputs(link) * link.chunks << link.gated) + borrowed;
  };
  int64_t all_items = 0;
  for (const LinkPlan& link : chain.links) all_items += items(link);
  Space space;
  space.take(sizeof(Header) + all_items * sizeof(Item));
  for (LinkPlan& link : std::span(chain.links, chain.count)) {
    link.ready_at = space.take((link.chunks + outputs(link) + 1) * sizeof(uint64_t));
    link.summed_at = link.ready_at + link.chunks * sizeof(uint64_t);
  }
  static_assert(kMaxLinks == 4);
  for (int i = 0; i < 2; ++i) {
    LinkPlan& first = chain.links[i];
    LinkPlan& second = chain.links[i + 2];
    const int64_t blocks = int64_t{std::max(first.chunks, second.chunks)} * kChunk;
    first.x_at = second.x_at = space.take(blocks * Tile::kWeights * size_of(Tile::kType));
    first.x_sums_at = second.x_sums_at = space.take(blocks * Tile::kGroups * sizeof(float));
    first.sums_at = second.sums_at =
        space.take(std::max(items(first), items(second)) * tile::kRows * sizeof(float));
  }
  return space.bytes;
}

// `links` can be chained.
template <class Tile>
std::optional<Planned<ChainPlan>> plan_of(std::span<const Link> links, const Capabilities& device) {
  ChainPlan chain = {};
  const auto output_of = [](const Gemv& gemv) {
    return OutputShape{tile::kRows, tile_row_bytes<Tile>(gemv)};
  };
  if (links.size() < 2 || !route(chain, links, device.multiprocessors, output_of)) {
    return std::nullopt;
  }
  Space mailboxes{chain.mailbox_bytes};
  for (int i = 0; i < chain.count; ++i) {
    LinkPlan& link = chain.links[i];
    link.chunks = chunk_count<Tile>(links[i].gemv);
    if (i > 0) link.loans = loans_in(link, chain.links[i - 1], device.multiprocessors);
    link.loans.mailbox =
        mailboxes.take(link.loans.chunks * link.loans.lenders.count * kSumQuads * sizeof(uint4));
  }
  if (mailboxes.bytes > kSideBytes) return std::nullopt;
  chain.mailbox_bytes = static_cast<int>(mailboxes.bytes);

  const int64_t fixed = lay_out<Tile>(chain);
  const int64_t stages = (device.shared_bytes - kMixerBytes - fixed) / kChunkBytes<Tile>;
  if (stages < kMultipliers + kLeastWindow) return std::nullopt;
  chain.ring_at = static_cast<int>(fixed);
  chain.stages = static_cast<int>(std::min(stages, int64_t{kMostStages}));
  chain.prefetches = device.bytes_per_cycle < kMultipliedBytesPerCycle;
  // A multiplier may wait for a stage's phase only once the phase before has ended. Its last item
  // was requested after all those a window earlier had arrived, which proves that for such a
  // window.
  chain.window =
      std::min(chain.stages - kMultipliers, chain.prefetches ? kLeastWindow : kMostWindow);
  return Planned<ChainPlan>{chain, chain.ring_at + chain.stages * kChunkBytes<Tile>};
}

}  // namespace abba::cuda::polled
