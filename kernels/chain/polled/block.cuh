#pragma once

// What the kernel for one row and tiled weights is given, and what a block keeps in shared memory.
//
// A block's items are the chunks of its outputs. Item n arrives in stage n mod `stages` of the
// block's ring, in phase n / `stages` of that stage's barriers.

#include "kernels/chain/polled/norm.cuh"
#include "kernels/gemv/tile_product.cuh"

namespace abba::cuda::polled {

// Warps. With these registers, an SM also has room for a token mixer's block.
inline constexpr int kMultipliers = kNormWarps;
inline constexpr int kHelpers = 3;
inline constexpr int kWarps = kMultipliers + kHelpers + 1;
inline constexpr int kThreads = kWarps * kWarp;
inline constexpr int kRegisters = 72;

// Copies in flight, while earlier kernels run and afterwards. More would only queue in front of
// those kernels' loads, and of the polls.
inline constexpr int kFirstWindow = 6;
inline constexpr int kLeastWindow = 12;
inline constexpr int kMostWindow = 16;
inline constexpr int kMostStages = 48;

// Between two norms, whole outputs leave some blocks with more items than others. So in a link
// that reads the one before directly, those lend the first chunks of their last output to the
// blocks with the fewest (loans.cuh).
struct Loans {
  // Blocks, by the first output that they have.
  struct Side {
    int first, count;
  } lenders, borrowers;
  int chunks;  // of each lender
  int fewest_borrowed;
  int extra_borrowed;  // the borrowers that have one more
  int mailbox;         // [chunk][lender][row]
};

struct LinkPlan : RoutedLink {
  int chunks;
  Loans loans;

  // Offsets in shared memory.
  int x_at;       // as each lane loads it, and padded to whole chunks
  int x_sums_at;  // [chunk][group][block]
  int sums_at;    // [slot][chunk][row]
  int ready_at;   // a barrier for each chunk, which completes when its x and sums of x are there
  int summed_at;  // a barrier for each output, which completes when all its items are done
};

struct ChainPlan : RoutedChain<LinkPlan> {
  NextWeights next;
  int stages;
  int ring_at;
  int window;       // copies in flight
  bool prefetches;  // into the L2, beyond the ring
};

// This block's part in the loans. Lent item n is chunk n / lenders of lender n mod lenders, and
// goes to borrower n mod borrowers.
struct Loan {
  int lent = 0;
  int borrowed = 0;
  int rank = 0;  // on its side
};

__device__ inline Loan loan_of(const LinkPlan& link) {
  const Loans& loans = link.loans;
  const int first = Share(link).first;
  if (const int rank = first - loans.lenders.first; rank >= 0 && rank < loans.lenders.count) {
    return {loans.chunks, 0, rank};
  }
  const int rank = first - loans.borrowers.first;
  if (rank < 0 || rank >= loans.borrowers.count) return {};
  return {0, loans.fewest_borrowed + (rank < loans.extra_borrowed ? 1 : 0), rank};
}

__device__ inline int items_of(const LinkPlan& link) {
  const Loan loan = loan_of(link);
  return (Share(link).outputs * link.chunks << link.gated) + loan.borrowed - loan.lent;
}

// All an item's arithmetic is done beforehand: the loops that use it have no instruction to spare.
struct alignas(16) Item {
  struct alignas(16) Data {  // offsets in shared memory
    uint32_t weights, x, x_sums, sums;
  } data;
  struct alignas(16) Signals {  // offsets of barriers, and the stage's phase
    uint32_t stage, phase, ready, summed;
  } signals;
  const std::byte* source;
  uint32_t bytes;
  uint32_t blocks;
};

// The start of shared memory. The items follow it.
struct alignas(128) Header {
  StageBarriers stages[kMostStages];
  uint64_t normed[kMaxLinks];
  Mailboxes mailboxes;
  float warp_sums[2][kWarp];
};

__device__ inline Header& header() { return *in_shared<Header>(0); }
__device__ inline Item& item_at(int number) { return in_shared<Item>(sizeof(Header))[number]; }

}  // namespace abba::cuda::polled
