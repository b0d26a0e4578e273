#pragma once

// The host's part: whether links suit the polled chain, and where everything goes.
//
// The kernel has no barrier between blocks, so ordinary memory is ordered only by what depends on
// what. Each output of a link depends on every output of the one before, and so comes after every
// read that those made. That lets a link overwrite what earlier ones read, and links two apart
// share their shared memory. What a link reads of an earlier one's comes by mailbox, and of two
// writes to one place the first is dropped.

#include <vector>

#include "kernels/chain/polled/block.cuh"

namespace abba::cuda::polled {

// Shared memory that is left for a token mixer's block, which runs while this one's ring fills.
inline constexpr int kMixerBytes = 19 << 10;

// About what an SM's multipliers take over a whole chain. Prefetching pays where the memory
// supplies less, as an H100's does, and only gets in their way on an H200.
inline constexpr float kMultipliedBytesPerCycle = 15;

struct Plan {
  ChainPlan chain;
  int shared_bytes;
};

struct Range {
  const char* first;
  int64_t bytes;

  Range(Input view, int count)
      : first(static_cast<const char*>(view.data)), bytes(int64_t{count} * size_of(view.type)) {}
  bool operator==(const Range&) const = default;
  bool overlaps(const Range& other) const {
    return first < other.first + other.bytes && other.first < first + bytes;
  }
};

// Offsets, handed out one after another.
struct Space {
  int64_t bytes = 0;
  int take(int64_t more) {
    return static_cast<int>(std::exchange(bytes, bytes + round_up<int64_t>(more, 128)));
  }
};

inline bool is_plain_enough(const Link& link) {
  if (link.gemv.gate != nullptr) return false;
  if (!link.norm) return link.gemv.group_sums == nullptr;
  const Norm& norm = *link.norm;
  return norm.x.type == Scalar::f32 && norm.weight != nullptr && norm.residual.data != nullptr &&
         norm.residual.type != Scalar::f16 && norm.sum.type != Scalar::f16;
}

template <class Tile>
LinkPlan plan_of(const Link& link, int first_block, int blocks) {
  const Gemv& gemv = link.gemv;
  const Norm norm = link.norm.value_or(Norm{});
  const int tiles = ceil_div(gemv.weights.rows, tile::kRows);
  return {.matrices = {gemv.weights.data, gemv.up.data},
          .rows = gemv.weights.rows,
          .cols = gemv.weights.cols,
          .row_bytes = static_cast<int>(tile_row_bytes<Tile>(gemv)),
          .chunks = chunk_count<Tile>(gemv),
          .gated = gemv.gated() ? 1 : 0,
          .first_block = first_block,
          .fewest_outputs = tiles / blocks,
          .extra_outputs = tiles % blocks,
          .y = gemv.y.data,
          .cap = gemv.cap,
          .y_type = gemv.y.type,
          .epilogue = gemv.epilogue,
          .has_norm = link.norm.has_value(),
          .norm = {.weight = norm.weight,
                   .branch_weight = norm.branch_weight,
                   .residual = norm.residual.data,
                   .eps = norm.eps,
                   .sum_scale = norm.sum_scale,
                   .residual_type = norm.residual.type,
                   .sum_type = norm.sum.type,
                   .gives_group_sums = norm.group_sums != nullptr,
                   .sum = norm.sum.data,
                   .y = norm.y.data,
                   .group_sums = norm.group_sums}};
}

// Gives out the mailboxes, and drops overwritten outputs. False if the links depend on one another
// in any other way.
inline bool route(ChainPlan& chain, std::span<const Link> links) {
  struct Write {
    Range range;
    void** pointer;
    NormPlan* sum_of = nullptr;
  };
  std::vector<Write> writes;
  bool possible = true;
  const auto add = [&](const Write& write) {
    std::erase_if(writes, [&](const Write& earlier) {
      if (!earlier.range.overlaps(write.range)) return false;
      possible = possible && earlier.range == write.range;
      *earlier.pointer = nullptr;
      return true;
    });
    writes.push_back(write);
  };

  Space mailboxes;
  for (int i = 0; i < chain.count; ++i) {
    const auto& [norm, gemv] = links[i];
    LinkPlan& link = chain.links[i];
    if (i > 0) {
      const Input input = norm ? norm->x : gemv.x;
      const Gemv& last = links[i - 1].gemv;
      const Range range(input, link.cols);
      if (range != Range(last.y, last.weights.rows) || input.type != last.y.type) return false;
      link.x_mailbox = chain.links[i - 1].y_mailbox = mailboxes.take(range.bytes);
    }
    if (norm) {
      const Range residual(norm->residual, link.cols);
      for (const Write& write : writes) {
        if (!write.range.overlaps(residual)) continue;
        if (write.range != residual || write.sum_of == nullptr ||
            write.sum_of->sum_type != norm->residual.type) {
          return false;
        }
        int& mailbox = write.sum_of->sum_mailbox;
        if (mailbox == kNoMailbox) mailbox = mailboxes.take(link.cols * sizeof(float));
        link.norm.residual_mailbox = mailbox;
      }
      add({{norm->sum, link.cols}, &link.norm.sum, &link.norm});
      add({{norm->y, link.cols}, &link.norm.y});
      if (norm->group_sums != nullptr) {
        add({{{norm->group_sums}, link.cols / kAffineWeights}, &link.norm.group_sums});
      }
    }
    add({{gemv.y, link.rows}, &link.y});
  }
  return possible && mailboxes.bytes <= kSideBytes;
}

// Lays out all of shared memory but the ring, and returns its size.
template <class Tile>
int64_t lay_out(ChainPlan& chain) {
  const auto outputs = [](const LinkPlan& link) -> int64_t {
    return link.fewest_outputs + (link.extra_outputs > 0 ? 1 : 0);
  };
  const auto items = [&](const LinkPlan& link) {
    return outputs(link) * link.chunks << link.gated;
  };
  int64_t all_items = 0;
  for (const LinkPlan& link : chain.links) all_items += items(link);
  Space space;
  space.take(sizeof(Header) + all_items * sizeof(Item));
  for (LinkPlan& link : std::span(chain.links, chain.count)) {
    link.ready_at = space.take((link.chunks + outputs(link)) * sizeof(uint64_t));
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
std::optional<Plan> plan_of(std::span<const Link> links, const Capabilities& device) {
  const Link& first = links.front();
  const int blocks = device.multiprocessors;
  if (links.size() < 2 || first.norm || !is_aligned(first.gemv.x.data) || blocks > kMostBlocks ||
      !std::ranges::all_of(links, is_plain_enough)) {
    return std::nullopt;
  }
  ChainPlan chain{.count = static_cast<int>(links.size()), .x = first.gemv.x.data};
  for (int i = 0, block = 0; i < chain.count; ++i) {
    chain.links[i] = plan_of<Tile>(links[i], block, blocks);
    block = (block + chain.links[i].extra_outputs) % blocks;
  }
  const int64_t fixed = lay_out<Tile>(chain);
  const int64_t stages = (device.shared_bytes - kMixerBytes - fixed) / kChunkBytes<Tile>;
  if (stages < kMultipliers + kLeastWindow || !route(chain, links)) return std::nullopt;
  chain.ring_at = static_cast<int>(fixed);
  chain.stages = static_cast<int>(std::min(stages, int64_t{kMostStages}));
  // A multiplier may wait for a stage's phase only once the phase before has ended. Its last item
  // was requested after all those a window earlier had arrived, which proves that for such a
  // window.
  chain.window = std::min(chain.stages - kMultipliers, kMostWindow);
  chain.prefetches = device.bytes_per_cycle < kMultipliedBytesPerCycle;
  return Plan{chain, chain.ring_at + chain.stages * kChunkBytes<Tile>};
}

}  // namespace abba::cuda::polled
