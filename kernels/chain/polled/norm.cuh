#pragma once

// The norm of one row by a block's first warps, with the bits of the 1,024-leaf tree. A thread has
// two octets, which are zeros past the row's end. Every block waits for it, so its types are fixed
// where they can be.

#include "kernels/chain/polled/links.cuh"
#include "kernels/norm/octets.cuh"

namespace abba::cuda::polled {

inline constexpr int kNormWarps = 12;

// The sum of 8 values of x, which a group's sum starts from.
__device__ inline float octet_sum(const uint4& octet, Scalar type) {
  const Octet values = unpack({octet}, type);
  float sum = 0;
#pragma unroll
  for (int j = 0; j < kOctet; ++j) sum += values[j];
  return sum;
}

template <Scalar kType>
class BlockNorm {
 public:
  static constexpr int kFold = 2;
  static constexpr int kThreads = kNormWarps * kWarp;
  static_assert(kFold * kThreads * kOctet >= kMaxChainedNorm);

  __device__ static unsigned col_of(int i) { return (i * kThreads + threadIdx.x) * kOctet; }

  // Waits for the link's x, and works out y.
  __device__ BlockNorm(const RoutedLink& link, int row, std::byte* mailboxes,
                       float (&warp_sums)[2][kWarp])
      : link_(link), norm_(link.norm), first_(row * link.cols), mailboxes_(mailboxes) {
    Octets residual;
    if (norm_.residual_mailbox != kNoMailbox) {
      receive_octets(residual, norm_.residual_mailbox);
    } else if (norm_.residual_type == Scalar::f32) {
      load_octets<Scalar::f32>(residual, norm_.residual, first_);
    } else {
      load_octets<Scalar::bf16>(residual, norm_.residual, first_);
    }
    Octets weights;
    load_octets<Scalar::f32>(weights,
                             norm_.branch_weight != nullptr ? norm_.branch_weight : norm_.weight);
    sync();  // polling before the block's own items are done would only slow them

    receive_octets(h_, link_.x_mailbox);
    if (norm_.branch_weight != nullptr) {
      const float inverse = inverse_of(h_, warp_sums[0]);
      for_each([&](int i, int j) {
        h_[i][j] = col_of(i) < link_.cols ? h_[i][j] * inverse * weights[i][j] : 0;
      });
      load_octets<Scalar::f32>(weights, norm_.weight);
    }
    for_each([&](int i, int j) { h_[i][j] = (residual[i][j] + h_[i][j]) * norm_.sum_scale; });
    if (norm_.sum_type == Scalar::bf16) {
#pragma unroll
      for (Octet& octet : h_) octet = rounded(octet, Scalar::bf16);
    }
    const float inverse = inverse_of(h_, warp_sums[1]);
#pragma unroll
    for (int i = 0; i < kFold; ++i) {
      Octet values;
#pragma unroll
      for (int j = 0; j < kOctet; ++j) values[j] = h_[i][j] * inverse * weights[i][j];
      y[i] = col_of(i) < link_.cols ? pack(values, kType).low : uint4{};
    }
  }

  // Of the group that an octet is in.
  __device__ float group_sum(int i) const {
    return warp_sum<kAffineWeights / kOctet>(octet_sum(y[i], kType));
  }

  // Where every block has the norm, each warp's results reach global memory from one block, among
  // those with the fewest outputs.
  __device__ bool is_writer(const Share& share, int i) const {
    const int blocks = link_.fewest_outputs > 0 ? gridDim.x : link_.extra_outputs;
    const int col = col_of(i);
    return col < link_.cols && max(blocks - 1 - col / (kWarp * kOctet), 0) == share.first;
  }

  __device__ void store(int i, float group_sum = 0) const {
    const int at = first_ + col_of(i);
    if (norm_.sum_mailbox != kNoMailbox) {
      const RawOctet raw = pack(h_[i], Scalar::f32);
      std::byte* mailbox = mailboxes_ + norm_.sum_mailbox + at * sizeof(float);
      post(mailbox, raw.low);
      post(mailbox + sizeof(uint4), raw.high);
    }
    if (norm_.sum != nullptr) {
      norm_.sum_type == Scalar::f32 ? store_octet<true>({norm_.sum, Scalar::f32}, at, 0, h_[i])
                                    : store_octet<true>({norm_.sum, Scalar::bf16}, at, 0, h_[i]);
    }
    if (norm_.y != nullptr) static_cast<uint4*>(norm_.y)[at / kOctet] = y[i];
    if (norm_.group_sums != nullptr && at % kAffineWeights == 0) {
      static_cast<float*>(norm_.group_sums)[at / kAffineWeights] = group_sum;
    }
  }

  __device__ static void sync() { sync_first_threads<kThreads>(); }

  uint4 y[kFold];

 private:
  using Octets = Octet[kFold];

  template <class Visit>
  __device__ static void for_each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < kFold * kOctet; ++i) visit(i / kOctet, i % kOctet);
  }

  template <Scalar kFrom>
  __device__ void load_octets(Octets& values, const void* from, int first = 0) const {
#pragma unroll
    for (int i = 0; i < kFold; ++i) {
      values[i] = unpack(
          fetch_octet<true>(offset(Input{from, kFrom}, first), col_of(i), link_.cols), kFrom);
    }
  }

  __device__ void receive_octets(Octets& values, int mailbox) const {
    uint4 words[2 * kFold];
    const std::byte* mine = mailboxes_ + mailbox + (first_ + col_of(0)) * sizeof(float);
    receive(
        words, [&](int i) { return col_of(i / 2) < link_.cols; },
        [&](int i) { return mine + (i / 2 * 2 * kThreads + i % 2) * sizeof(uint4); });
#pragma unroll
    for (int i = 0; i < kFold; ++i) {
      values[i] = unpack({words[2 * i], words[2 * i + 1]}, Scalar::f32);
    }
  }

  __device__ float inverse_of(const Octets& values, float* warp_sums) const {
    float leaves[kFold] = {};
#pragma unroll
    for (int i = 0; i < kFold; ++i) add_squares(leaves[i], values[i]);
#pragma unroll
    for (float& leaf : leaves) leaf = warp_sum(leaf);
    if (lane_id() < kFold) {
      warp_sums[lane_id() * kNormWarps + threadIdx.x / kWarp] =
          lane_id() == 0 ? leaves[0] : leaves[1];
    }
    sync();
    const float mine = lane_id() < kFold * kNormWarps ? warp_sums[lane_id()] : 0;
    return inverse_rms(warp_sum(mine), link_.cols, norm_.eps);
  }

  const RoutedLink& link_;
  const NormPlan& norm_;
  int first_;  // of the row's elements
  std::byte* mailboxes_;
  Octets h_;
};

}  // namespace abba::cuda::polled
