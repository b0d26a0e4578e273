#pragma once

// Who lends how many chunks to whom, and how their sums come back. The lender adds them in their
// usual order, so a loan changes no bit. Those chunks of x are the first to be made, and a borrower
// starts with them, so their sums are back before they are needed.

#include <algorithm>
#include <vector>

#include "kernels/chain/polled/block.cuh"

namespace abba::cuda::polled {

inline constexpr int kMostLent = 16;
inline constexpr int kSumQuads = tile::kRows * sizeof(float) / sizeof(uint4);  // of an item

// There is no loan unless it shortens the longest share of this link and the one before together.
inline Loans loans_in(const LinkPlan& link, const LinkPlan& before, int blocks) {
  if (link.has_norm || link.gated != 0 || link.fewest_outputs == 0) return {};

  // The first blocks have an extra output of this link, and the last ones had one of that before.
  struct Kind {
    Loans::Side side;
    int items;
  };
  const int first_before = blocks - before.extra_outputs;
  const auto [low, high] = std::minmax(link.extra_outputs, first_before);
  std::vector<Kind> kinds;
  for (const auto& [first, end] : {std::pair{0, low}, {low, high}, {high, blocks}}) {
    if (first == end) continue;
    kinds.push_back({{first, end - first},
                     (first < link.extra_outputs ? link.chunks : 0) +
                         (first >= first_before ? before.chunks << before.gated : 0)});
  }
  std::ranges::sort(kinds, {}, &Kind::items);
  const Kind& fewest = kinds.front();
  const Kind& most = kinds.back();

  Loans best = {};
  int longest = most.items;
  for (int chunks = 1; chunks <= std::min(kMostLent, link.chunks / 2); ++chunks) {
    const int lent = chunks * most.side.count;
    const int length = std::max({most.items - chunks, kinds[(kinds.size() - 1) / 2].items,
                                 fewest.items + ceil_div(lent, fewest.side.count)});
    if (length >= longest) continue;
    longest = length;
    best = {most.side, fewest.side, chunks, lent / fewest.side.count, lent % fewest.side.count};
  }
  return best;
}

__device__ inline int lent_tile(const LinkPlan& link, int lender) {
  const int first = link.loans.lenders.first + lender;
  return first + (link.fewest_outputs - (first < link.extra_outputs ? 0 : 1)) * gridDim.x;
}

// One warp calls each of these.

__device__ inline void return_sums(const LinkPlan& link, const Loan& loan, std::byte* mailboxes) {
  const int outputs = Share(link).outputs;
  const uint4* sums = in_shared<uint4>(link.sums_at) + outputs * link.chunks * kSumQuads;
  await_phase(in_shared<uint64_t>(link.summed_at) + outputs);
#pragma unroll 1
  for (unsigned i = lane_id(); i < loan.borrowed * kSumQuads; i += kWarp) {
    const int item = loan.rank + i / kSumQuads * link.loans.borrowers.count;
    post(mailboxes + link.loans.mailbox + (item * kSumQuads + i % kSumQuads) * sizeof(uint4),
         sums[i]);
  }
}

__device__ inline void collect_sums(const LinkPlan& link, const Loan& loan, std::byte* mailboxes) {
  const auto place = [](int i) -> unsigned { return i * kWarp + lane_id(); };
  const auto exists = [&](int i) { return place(i) < loan.lent * kSumQuads; };
  uint4 words[kMostLent * kSumQuads / kWarp];
  receive(words, exists, [&](int i) {
    const int item = place(i) / kSumQuads * link.loans.lenders.count + loan.rank;
    return mailboxes + link.loans.mailbox +
           (item * kSumQuads + place(i) % kSumQuads) * sizeof(uint4);
  });
  uint4* sums =
      in_shared<uint4>(link.sums_at) + (Share(link).outputs - 1) * link.chunks * kSumQuads;
#pragma unroll
  for (int i = 0; i < std::ssize(words); ++i) {
    if (exists(i)) sums[place(i)] = words[i];
  }
  __syncwarp();
}

}  // namespace abba::cuda::polled
