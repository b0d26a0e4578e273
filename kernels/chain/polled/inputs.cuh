#pragma once

// How a link's x gets into shared memory: a chunk at a time, or whole through a norm.

#include "kernels/chain/polled/block.cuh"
#include "kernels/norm/octets.cuh"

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
  warp_arrive(in_shared<uint64_t>(link.ready_at) + chunk);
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

// The norm, by the multipliers, with the bits of the 1,024-leaf tree. A thread has two octets,
// which are zeros past the row's end. Every block waits for it, so its types are fixed where they
// can be.
class BlockNorm {
 public:
  __device__ explicit BlockNorm(const LinkPlan& link) : link_(link), norm_(link.norm) {}

  template <class Tile>
  __device__ void run(const Share& share, uint64_t* normed) {
    std::byte* mailboxes = await_mailboxes();
    Octets residual;
    if (norm_.residual_mailbox != kNoMailbox) {
      receive_octets(residual, mailboxes + norm_.residual_mailbox);
    } else if (norm_.residual_type == Scalar::f32) {
      load_octets<Scalar::f32>(residual, norm_.residual);
    } else {
      load_octets<Scalar::bf16>(residual, norm_.residual);
    }
    Octets weights;
    load_octets<Scalar::f32>(weights,
                             norm_.branch_weight != nullptr ? norm_.branch_weight : norm_.weight);
    sync();  // polling before the block's own items are done would only slow them

    Octets h;
    receive_octets(h, mailboxes + link_.x_mailbox);
    if (norm_.branch_weight != nullptr) {
      const float inverse = inverse_of(h, header().warp_sums[0]);
      for_each([&](int i, int j) {
        h[i][j] = col_of(i) < link_.cols ? h[i][j] * inverse * weights[i][j] : 0;
      });
      load_octets<Scalar::f32>(weights, norm_.weight);
    }
    for_each([&](int i, int j) { h[i][j] = (residual[i][j] + h[i][j]) * norm_.sum_scale; });
    if (norm_.sum_type == Scalar::bf16) {
#pragma unroll
      for (Octet& octet : h) octet = rounded(octet, Scalar::bf16);
    }
    const float inverse = inverse_of(h, header().warp_sums[1]);

    uint4 y[kFold];
    float group_sums[kFold];
#pragma unroll
    for (int i = 0; i < kFold; ++i) {
      Octet values;
#pragma unroll
      for (int j = 0; j < kOctet; ++j) values[j] = h[i][j] * inverse * weights[i][j];
      y[i] = col_of(i) < link_.cols ? pack(values, Tile::kType).low : uint4{};
      group_sums[i] = stage<Tile>(col_of(i) / kOctet, y[i]);
    }
    warp_arrive(normed);
#pragma unroll
    for (int i = 0; i < kFold; ++i) {
      if (writes(share, col_of(i))) store(mailboxes, col_of(i), h[i], y[i], group_sums[i]);
    }
    await_phase(normed);
  }

 private:
  static constexpr int kFold = 2;
  static constexpr int kNormThreads = kMultipliers * kWarp;
  static_assert(kFold * kNormThreads * kOctet >= kMaxChainedNorm);
  using Octets = Octet[kFold];

  __device__ static unsigned col_of(int i) { return (i * kNormThreads + threadIdx.x) * kOctet; }
  __device__ static void sync() { sync_first_threads<kNormThreads>(); }

  template <class Visit>
  __device__ static void for_each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < kFold * kOctet; ++i) visit(i / kOctet, i % kOctet);
  }

  template <Scalar kType>
  __device__ void load_octets(Octets& values, const void* from) const {
#pragma unroll
    for (int i = 0; i < kFold; ++i) {
      values[i] = unpack(fetch_octet<true>({from, kType}, col_of(i), link_.cols), kType);
    }
  }

  __device__ void receive_octets(Octets& values, const std::byte* mailbox) const {
    uint4 words[2 * kFold];
    mailbox += col_of(0) * sizeof(float);
    receive(
        words, [&](int i) { return col_of(i / 2) < link_.cols; },
        [&](int i) { return mailbox + (i / 2 * 2 * kNormThreads + i % 2) * sizeof(uint4); });
#pragma unroll
    for (int i = 0; i < kFold; ++i)
      values[i] = unpack({words[2 * i], words[2 * i + 1]}, Scalar::f32);
  }

  __device__ float inverse_of(const Octets& values, float* warp_sums) const {
    float leaves[kFold] = {};
#pragma unroll
    for (int i = 0; i < kFold; ++i) add_squares(leaves[i], values[i]);
#pragma unroll
    for (float& leaf : leaves) leaf = warp_sum(leaf);
    if (lane_id() < kFold) {
      warp_sums[lane_id() * kMultipliers + threadIdx.x / kWarp] =
          lane_id() == 0 ? leaves[0] : leaves[1];
    }
    sync();
    const float mine = lane_id() < kFold * kMultipliers ? warp_sums[lane_id()] : 0;
    return inverse_rms(warp_sum(mine), link_.cols, norm_.eps);
  }

  // Returns the sum of the octet's group, where the norm gives those.
  template <class Tile>
  __device__ float stage(unsigned octet, const uint4& y) const {
    const unsigned block = octet / (4 * Tile::kXLoads);
    const unsigned load = block / kChunk * Tile::kXLoads + octet / 4 % Tile::kXLoads;
    const bool staged = block < link_.chunks * kChunk;
    if (staged) in_shared<uint4>(link_.x_at)[load * kWarp + block % kChunk * 4 + octet % 4] = y;
    if (!Tile::kTakesGroupSums || !norm_.gives_group_sums) return 0;
    constexpr int kLanes = kAffineWeights / kOctet;
    const Octet values = unpack({y}, Tile::kType);
    float sum = 0;
#pragma unroll
    for (int j = 0; j < kOctet; ++j) sum += values[j];
    sum = warp_sum<kLanes>(sum);
    if (staged && octet % kLanes == 0) in_shared<float>(link_.x_sums_at)[block] = sum;
    return sum;
  }

  // Each warp's results reach global memory from one block, among those with the fewest outputs.
  __device__ bool writes(const Share& share, int col) const {
    const int blocks = link_.fewest_outputs > 0 ? gridDim.x : link_.extra_outputs;
    return col < link_.cols && max(blocks - 1 - col / (kWarp * kOctet), 0) == share.first_tile;
  }

  __device__ void store(std::byte* mailboxes, int col, const Octet& h, const uint4& y,
                        float group_sum) const {
    if (norm_.sum_mailbox != kNoMailbox) {
      const RawOctet raw = pack(h, Scalar::f32);
      std::byte* mailbox = mailboxes + norm_.sum_mailbox + col * sizeof(float);
      post(mailbox, raw.low);
      post(mailbox + sizeof(uint4), raw.high);
    }
    if (norm_.sum != nullptr) {
      norm_.sum_type == Scalar::f32 ? store_octet<true>({norm_.sum, Scalar::f32}, col, 0, h)
                                    : store_octet<true>({norm_.sum, Scalar::bf16}, col, 0, h);
    }
    if (norm_.y != nullptr) static_cast<uint4*>(norm_.y)[col / kOctet] = y;
    if (norm_.group_sums != nullptr && col % kAffineWeights == 0) {
      static_cast<float*>(norm_.group_sums)[col / kAffineWeights] = group_sum;
    }
  }

  const LinkPlan& link_;
  const NormPlan& norm_;
};

}  // namespace abba::cuda::polled
