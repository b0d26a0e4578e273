#pragma once

// How a link's x gets into shared memory: a chunk at a time, or whole through a norm.

#include "kernels/chain/polled/block.cuh"

namespace abba::cuda::polled {

template <class Tile>
__device__ uint4* staged_x(const LinkPlan& link, int chunk) {
  return in_shared<uint4>(link.x_at) + chunk * Tile::kXLoads * kWarp + lane_id();
}

// The sums of x are worked out once a block, and not once an item.
template <class Tile>
__device__ void finish_chunk(const LinkPlan& link, int chunk, const typename Tile::X& x) {
  const GroupSums<Tile> sums = sums_of_x<Tile>(x);
  float2* to = in_shared<float2>(link.x_sums_at) + chunk * Tile::kGroups * kChunk / 2 + lane_id();
#pragma unroll
  for (int group = 0; group < Tile::kGroups && Tile::kNeedsXSums; ++group) {
    if (lane_id() < kChunk / 2)
      to[group * kChunk / 2] = {sums.of[group].upper[0], sums.of[group].upper[1]};
  }
  arrive(in_shared<uint64_t>(link.ready_at) + chunk);
}

// One warp stages a chunk, from a mailbox or from what an earlier kernel wrote.
template <class Tile, bool kByMailbox>
__device__ void fetch_chunk(const LinkPlan& link, const void* source, int chunk) {
  const int col = (chunk * kChunk + lane_id() / 4) * Tile::kWeights;
  const bool present = col < link.cols;
  const auto address = [&](int j) {
    return static_cast<const std::byte*>(source) + 2 * col + (4 * j + lane_id() % 4) * 16;
  };
  typename Tile::X x;
  if constexpr (kByMailbox) {
    receive(
        x, [&](int) { return present; }, address);
  } else {
#pragma unroll
    for (int j = 0; j < Tile::kXLoads; ++j) {
      x[j] = present ? *reinterpret_cast<const uint4*>(address(j)) : uint4{};
    }
  }
#pragma unroll
  for (int j = 0; j < Tile::kXLoads; ++j) staged_x<Tile>(link, chunk)[j * kWarp] = x[j];
  finish_chunk<Tile>(link, chunk, x);
}

// The multipliers work out the norm, and stage its y and any sums of its groups.
template <class Tile>
__device__ void stage_norm(const LinkPlan& link, const Share& share, uint64_t* normed) {
  using Norm = BlockNorm<Tile::kType>;
  const Norm norm(link, 0, header().mailboxes.await(), header().warp_sums);
  float group_sums[Norm::kFold] = {};
#pragma unroll
  for (int i = 0; i < Norm::kFold; ++i) {
    const unsigned octet = Norm::col_of(i) / kOctet;
    const unsigned block = octet / (4 * Tile::kXLoads);
    const unsigned load = block / kChunk * Tile::kXLoads + octet / 4 % Tile::kXLoads;
    const bool staged = block < link.chunks * kChunk;
    if (staged) {
      in_shared<uint4>(link.x_at)[load * kWarp + block % kChunk * 4 + octet % 4] = norm.y[i];
    }
    if (!Tile::kTakesGroupSums || !link.norm.gives_group_sums) continue;
    group_sums[i] = norm.group_sum(i);
    if (staged && octet % (kAffineWeights / kOctet) == 0) {
      in_shared<float>(link.x_sums_at)[block] = group_sums[i];
    }
  }
  arrive(normed);
#pragma unroll
  for (int i = 0; i < Norm::kFold; ++i) {
    if (norm.is_writer(share, i)) norm.store(i, group_sums[i]);
  }
  await_phase(normed);
}

}  // namespace abba::cuda::polled
