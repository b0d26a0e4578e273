// The polled chain of tiled weights for one row of x: a block an SM, and no barrier between blocks.
// Each result is posted to a mailbox as soon as it is summed, and its readers poll the data itself,
// so a GEMV that follows another starts on the first chunks of x while the last are still being
// made. The warps have three roles:
//
//   producer     keeps the ring of weights full (producer.cuh)
//   multipliers  work out the norms, and multiply items
//   helpers      fetch chunks of x and sum them, and add up and post the outputs

#include "kernels/chain/polled/inputs.cuh"
#include "kernels/chain/polled/loans.cuh"
#include "kernels/chain/polled/plan.cuh"
#include "kernels/chain/polled/producer.cuh"

namespace abba::cuda {
namespace polled {

constexpr int kFetchers = 2;  // of the helpers

template <class Tile>
__device__ bool helpers_sum_x(const LinkPlan& link) {
  return Tile::kNeedsXSums && !(Tile::kTakesGroupSums && link.norm.gives_group_sums);
}

// This warp's items before `end`, from `number` on.
template <class Tile>
__device__ void multiply_items(const LinkPlan& link, int& number, int end) {
  const bool awaits_x = !link.has_norm;
  const bool awaits_sums = link.has_norm && helpers_sum_x<Tile>(link);
#pragma unroll 1
  for (; number < end; number += kMultipliers) {
    const Item& item = item_at(number);
    const Item::Data data = item.data;
    const Item::Signals signals = item.signals;
    if (awaits_x) await_phase(in_shared<uint64_t>(signals.ready));
    typename Tile::X x;
#pragma unroll
    for (int j = 0; j < Tile::kXLoads; ++j) x[j] = in_shared<uint4>(data.x)[j * kWarp + lane_id()];

    await_phase(&stage_of(signals).full, signals.phase);
    const Chunk<Tile, true> tiles{in_shared<std::byte>(data.weights),
                                  static_cast<int>(item.blocks)};
    typename Tile::Scales scales[2];
    tiles.scales(scales, lane_block());
    const auto sums = code_sums_of_one_row<Tile>([&](int block) { return tiles.codes(block); }, x);

    if (awaits_sums) await_phase(in_shared<uint64_t>(signals.ready));
    GroupSums<Tile> x_sums;
#pragma unroll
    for (int group = 0; group < Tile::kGroups && Tile::kNeedsXSums; ++group) {
      const float2 both = in_shared<float2>(data.x_sums)[group * kChunk / 2 + lane_id() % 4];
      x_sums.of[group] = {{both.x, both.y}};
    }
    store_chunk_of_one_row<Tile>(sums, scales, x_sums, in_shared<float>(data.sums));
    arrive(in_shared<uint64_t>(signals.summed));
    arrive(&stage_of(signals).empty);
  }
}

template <class Tile>
__device__ void multiply(const ChainPlan& chain, int warp) {
  // Nothing else can be done until the first x is there, so all fetch it.
  if (const LinkPlan& first = chain.links[0]; Share(first).outputs > 0) {
#pragma unroll 1
    for (int chunk = kMultipliers - 1 - warp; chunk < first.chunks; chunk += kMultipliers) {
      fetch_chunk<Tile, false>(first, chain.x, chunk);
    }
  }
  int number = warp;
  int end = 0;
#pragma unroll 1
  for (int index = 0; index < chain.count; ++index) {
    const LinkPlan& link = chain.links[index];
    const Share share(link);
    if (share.outputs == 0) continue;
    if (link.has_norm) stage_norm<Tile>(link, share, &header().normed[index]);
    end += items_of(link);
    multiply_items<Tile>(link, number, end);
  }
}

// Adds an output's chunks in order. Half of the warp has the second matrix, if there is one.
template <class Tile>
__device__ void finish_output(const LinkPlan& link, int output, int tile, std::byte* mailboxes) {
  constexpr int kInFlight = 9;
  const int slot = (output << link.gated) + (lane_id() / tile::kRows & link.gated);
  const float* parts =
      in_shared<float>(link.sums_at) + slot * link.chunks * tile::kRows + lane_id() % tile::kRows;
  const int row = tile * tile::kRows + lane_id() % tile::kRows;
  const bool stores = lane_id() < tile::kRows && row < link.rows;

  await_phase(in_shared<uint64_t>(link.summed_at) + output);
  float y = 0;
  for (int first = 0; first < link.chunks; first += kInFlight) {
    float sums[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      sums[i] = first + i < link.chunks ? parts[(first + i) * tile::kRows] : 0;
    }
#pragma unroll
    for (const float sum : sums) y += sum;
  }
  if (link.epilogue != Epilogue::none) {
    y = activate(link.epilogue, link.cap, y, __shfl_down_sync(kAllLanes, y, tile::kRows));
  }

  if (link.y_mailbox != kNoMailbox) {
    post_output<Tile::kType>(mailboxes + link.y_mailbox, link.y_type, row, y, stores, 1);
  }
  if (stores && link.y != nullptr) store_one({link.y, link.y_type}, row, y);
}

template <class Tile>
__device__ void sum_normed_x(const LinkPlan& link, uint64_t* normed, int helper) {
  await_phase(normed);
#pragma unroll 1
  for (int chunk = helper; chunk < link.chunks; chunk += kHelpers) {
    typename Tile::X x;
#pragma unroll
    for (int j = 0; j < Tile::kXLoads; ++j) x[j] = staged_x<Tile>(link, chunk)[j * kWarp];
    finish_chunk<Tile>(link, chunk, x);
  }
}

// Polling for a chunk of a link's y is in vain until this block has got as far itself, and one
// output further it mostly succeeds at once.
template <class Tile>
__device__ void await_own_part(const LinkPlan& link, int chunk) {
  const int outputs = Share(link).outputs;
  if (outputs == 0) return;
  const unsigned last = (chunk + 1) * (kChunk * Tile::kWeights / tile::kRows) - 1;
  await_phase(in_shared<uint64_t>(link.summed_at) + min(outputs - 1, last / gridDim.x + 1));
}

template <class Tile>
__device__ void help(const ChainPlan& chain, int helper) {
  if (helper == kHelpers - 1) header().mailboxes.open(chain);
  std::byte* mailboxes = header().mailboxes.await();
#pragma unroll 1
  for (int index = 0; index < chain.count; ++index) {
    const LinkPlan& link = chain.links[index];
    const Share share(link);
    if (share.outputs == 0) continue;
    if (link.has_norm) {
      if (helpers_sum_x<Tile>(link)) sum_normed_x<Tile>(link, &header().normed[index], helper);
    } else if (index > 0 && helper < kFetchers) {
#pragma unroll 1
      for (int chunk = helper; chunk < link.chunks; chunk += kFetchers) {
        await_own_part<Tile>(chain.links[index - 1], chunk);
        fetch_chunk<Tile, true>(link, mailboxes + link.x_mailbox, chunk);
      }
    }

    // If the next link reads this one directly, the fetchers go on to it.
    const bool split = index + 1 < chain.count && !chain.links[index + 1].has_norm;
    if (split && helper < kFetchers) continue;
    const Loan loan = loan_of(link);
    if (helper == kHelpers - 1 && loan.borrowed > 0) return_sums(link, loan, mailboxes);
    const int finishers = split ? kHelpers - kFetchers : kHelpers;
#pragma unroll 1
    for (int output = split ? helper - kFetchers : helper; output < share.outputs;
         output += finishers) {
      if (loan.lent > 0 && output == share.outputs - 1) collect_sums(link, loan, mailboxes);
      finish_output<Tile>(link, output, share.output(output), mailboxes);
    }
  }
}

template <class Tile>
__global__ void __maxnreg__(kRegisters) polled_gemvs(const __grid_constant__ ChainPlan chain) {
  const int warp = warp_id();
  prepare_block<Tile>(chain, warp);
  release_next_kernel();
  if (warp == kWarps - 1) return produce(chain);
  await_previous_kernel();
  warp < kMultipliers ? multiply<Tile>(chain, warp) : help<Tile>(chain, warp - kMultipliers);
}

}  // namespace polled

bool can_poll(std::span<const Link> links, const Capabilities& device) {
  return can_chain(links, device) &&
         with_format<bool>(
             links.front().gemv.weights.encoding, "weights.encoding", [&]<Tiled F>(F) {
               return polled::plan_of<TileProduct<F::kEncoding>>(links, device).has_value();
             });
}

template <Encoding kEncoding>
ABBA_PER_FORMAT void run_polled_chain(std::span<const Link> links, const Capabilities& device,
                                      std::byte* workspace, Queue queue) {
  using Tile = TileProduct<kEncoding>;
  auto plan = polled::plan_of<Tile>(links, device).value();
  plan.chain.next = queue.next;
  launch_chain(polled::polled_gemvs<Tile>, plan, polled::kThreads, device.multiprocessors,
               workspace, queue);
}

void run_polled_chain(std::span<const Link> links, const Capabilities& device, std::byte* workspace,
                      Queue queue) {
  check_links(links, Order::tiles);
  require(can_poll(links, device), "links", "cannot run as a polled chain on this device");
  with_format(links.front().gemv.weights.encoding, "weights.encoding",
              [&]<Tiled F>(F) { run_polled_chain<F::kEncoding>(links, device, workspace, queue); });
}

}  // namespace abba::cuda
