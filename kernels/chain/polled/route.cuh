#pragma once

// The host's part of every polled chain: which results go by which mailbox.
//
// The kernels have no barrier between blocks, so ordinary memory is ordered only by what depends on
// what. Each output of a link depends on every output of the one before, and so comes after every
// read that those made. That lets a link overwrite what earlier ones read. What a link reads of an
// earlier one's comes by mailbox, and of two writes to one place the first is dropped.

#include <vector>

#include "kernels/chain/polled/links.cuh"

namespace abba::cuda::polled {

// Shared memory that is left for a token mixer's block, which runs while a chain's ring fills.
inline constexpr int kMixerBytes = 19 << 10;

template <class Chain>
struct Planned {
  Chain chain;
  int shared_bytes;
};

struct Range {
  const char* first;
  int64_t bytes;

  Range(Input view, int64_t count)
      : first(static_cast<const char*>(view.data)), bytes(count * size_of(view.type)) {}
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
  const Gemv& gemv = link.gemv;
  const auto packed = [&](Input view, int width) {
    return gemv.rows == 1 || view.data == nullptr || view.stride == width;
  };
  const int cols = gemv.weights.cols;
  if (gemv.gate != nullptr || !packed(gemv.x, cols) || !packed(gemv.y, gemv.weights.rows)) {
    return false;
  }
  if (!link.norm) return gemv.group_sums == nullptr;
  const Norm& norm = *link.norm;
  return norm.x.type == Scalar::f32 && norm.weight != nullptr && norm.residual.data != nullptr &&
         norm.residual.type != Scalar::f16 && norm.sum.type != Scalar::f16 &&
         packed(norm.x, cols) && packed(norm.residual, cols) && packed(norm.sum, cols) &&
         packed(norm.y, cols);
}

// What one output of a link is, in one of its matrices.
struct OutputShape {
  int rows;
  int64_t bytes;
};

inline RoutedLink unrouted(const Link& link, OutputShape output, int first_block, int blocks) {
  const Gemv& gemv = link.gemv;
  const Norm norm = link.norm.value_or(Norm{});
  const int outputs = ceil_div(gemv.weights.rows, output.rows);
  return {.matrices = {gemv.weights.data, gemv.up.data},
          .rows = gemv.weights.rows,
          .cols = gemv.weights.cols,
          .output_bytes = static_cast<int>(output.bytes),
          .gated = gemv.gated() ? 1 : 0,
          .first_block = first_block,
          .fewest_outputs = outputs / blocks,
          .extra_outputs = outputs % blocks,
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

// Gives out the mailboxes, in which an element has at least `least_bytes`, and drops overwritten
// outputs. False if the links depend on one another in any other way.
template <class Plan>
bool connect(RoutedChain<Plan>& chain, std::span<const Link> links, int least_bytes) {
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
    RoutedLink& link = chain.links[i];
    const int64_t inputs = int64_t{gemv.rows} * link.cols;
    if (i > 0) {
      const Input input = norm ? norm->x : gemv.x;
      const Gemv& last = links[i - 1].gemv;
      if (input.data != last.y.data || input.type != last.y.type ||
          link.cols != last.weights.rows) {
        return false;
      }
      link.x_mailbox = chain.links[i - 1].y_mailbox =
          mailboxes.take(inputs * std::max(size_of(input.type), least_bytes));
    }
    if (norm) {
      const Range residual(norm->residual, inputs);
      for (const Write& write : writes) {
        if (!write.range.overlaps(residual)) continue;
        if (write.range != residual || write.sum_of == nullptr ||
            write.sum_of->sum_type != norm->residual.type) {
          return false;
        }
        int& mailbox = write.sum_of->sum_mailbox;
        if (mailbox == kNoMailbox) mailbox = mailboxes.take(inputs * sizeof(float));
        link.norm.residual_mailbox = mailbox;
      }
      add({{norm->sum, inputs}, &link.norm.sum, &link.norm});
      add({{norm->y, inputs}, &link.norm.y});
      if (norm->group_sums != nullptr) {
        add({{{norm->group_sums}, inputs / kAffineWeights}, &link.norm.group_sums});
      }
    }
    add({{gemv.y, int64_t{gemv.rows} * link.rows}, &link.y});
  }
  chain.mailbox_bytes = static_cast<int>(mailboxes.bytes);
  return possible && mailboxes.bytes <= kSideBytes;
}

// Fills in what every kernel has, for links that are_chainable(). False if they cannot be polled.
template <class Plan>
bool route(RoutedChain<Plan>& chain, std::span<const Link> links, int blocks,
           OutputShape (*output_of)(const Gemv&), int least_bytes = 0) {
  const Link& first = links.front();
  if (first.norm || !is_aligned(first.gemv.x.data) || blocks > kMostBlocks ||
      !std::ranges::all_of(links, is_plain_enough)) {
    return false;
  }
  chain.count = static_cast<int>(links.size());
  chain.x = first.gemv.x.data;
  for (int i = 0, block = 0; i < chain.count; ++i) {
    RoutedLink& link = chain.links[i];
    link = unrouted(links[i], output_of(links[i].gemv), block, blocks);
    block = (block + link.extra_outputs) % blocks;
  }
  return connect(chain, links, least_bytes);
}

template <class Chain>
void launch_chain(void (*kernel)(Chain), Planned<Chain> plan, int threads, int blocks,
                  std::byte* workspace, Queue queue) {
  require(plan.chain.count == 1 || (workspace != nullptr && is_aligned(workspace)), "workspace",
          "is null or not 16-byte aligned");
  plan.chain.workspace = reinterpret_cast<Workspace*>(workspace);
  launch(kernel, {dim3(blocks), threads, plan.shared_bytes}, queue, plan.chain);
}

}  // namespace abba::cuda::polled
