#pragma once

// The arithmetic of a run's steps. The warps add their shares of the scores through shared memory,
// and each then weights its own dims of V.
//
// An fp32 weight enters the mma as three bf16 terms that add up to it, so nothing is rounded.

#include "kernels/attention/group.cuh"

namespace abba::cuda::tensor_attention {

// With these, two blocks of 256 dims fit on an SM beside a chain's, and five without one.
inline constexpr int kRegisters = 96;

// Where the warps exchange their shares of the scores: [warp][page][lane].
ABBA_PORTABLE constexpr int exchange_bytes(int head_dim) {
  return head_dim / kDims * kPages * kWarp * sizeof(float4);
}

using StepOctets = uint4[kStepOctets];

// A step is share_scores(), a barrier, weigh() and add_values().
class Steps {
 public:
  __device__ Steps(float4* exchange, int warps, float scale)
      : exchange_(exchange + lane_id()), warps_(warps), scale_(scale) {}

  __device__ void share_scores(const uint4 (&q)[2], const StepOctets& keys) const {
    Sums dots[kKeys / 8];
#pragma unroll
    for (int i = 0; i < kStepOctets; ++i) {
      mma<Scalar::bf16>(dots[i / 2], first_half(q[i % 2]), {}, first_half(keys[i]));
      mma<Scalar::bf16>(dots[i / 2], second_half(q[i % 2]), {}, second_half(keys[i]));
    }
#pragma unroll
    for (int i = 0; i < kPages; ++i) {
      exchange_[(threadIdx.x / kWarp * kPages + i) * kWarp] = {
          dots[2 * i].upper[0], dots[2 * i].upper[1], dots[2 * i + 1].upper[0],
          dots[2 * i + 1].upper[1]};
    }
  }

  // Turns the scores into weights, and scales the earlier steps' to match, if there can be any.
  __device__ void weigh(uint32_t visible, bool after_others) {
    visible_ = visible;
    float scores[kScores] = {};
#pragma unroll 4
    for (int other = 0; other < warps_; ++other) {
#pragma unroll
      for (int i = 0; i < kScores; i += 4) {
        const float4 share = exchange_[(other * kPages + i / 4) * kWarp];
        scores[i] += share.x, scores[i + 1] += share.y;
        scores[i + 2] += share.z, scores[i + 3] += share.w;
      }
    }
    const float previous = largest;
#pragma unroll
    for (int i = 0; i < kScores; ++i) {
      scores[i] = is_visible(i) ? scores[i] * scale_ : -INFINITY;
      largest = fmaxf(largest, scores[i]);
    }
    largest = over_keys(largest, true);
    if (after_others) keep(expf(previous - largest));
#pragma unroll
    for (int i = 0; i < kScores; ++i) total_ += weights_[i] = expf(scores[i] - largest);
  }

  __device__ void add_values(StepOctets& values) {
    // Those that are not visible may be NaNs, which a weight of 0 would not remove.
    if (visible_ != ~0U) {
#pragma unroll
      for (int i = 0; i < kScores; ++i) {
        if (!is_visible(i)) values[i] = {};
      }
    }
#pragma unroll
    for (int i = 0; i < kScores; i += 4) add_page(values + i, weights_ + i);
  }

  // This lane has dims 8(lane / 4) to the seventh after, of head 2(lane mod 4) + `column`.
  __device__ Octet weighted_values(int column) const {
    Octet values;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      values[2 * i] = sums_[i].upper[column];
      values[2 * i + 1] = sums_[i].lower[column];
    }
    return values;
  }

  // These two are of head lane / 4. A whole warp asks for the total weight.
  __device__ float total() const { return over_keys(total_, false); }
  float largest = -INFINITY;

 private:
  __device__ bool is_visible(int i) const { return (visible_ >> (i / 2 * 8 + i % 2) & 1) != 0; }

  __device__ void keep(float share) {
    total_ *= share;
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      const float of_head = __shfl_sync(kAllLanes, share, (lane_id() % 4 * 2 + c) * 4);
#pragma unroll
      for (Sums& sum : sums_) sum.upper[c] *= of_head, sum.lower[c] *= of_head;
    }
  }

  __device__ void add_page(const uint4* values, float* weights) {
    uint2 terms[3];
#pragma unroll
    for (uint2& term : terms) {
      term = {next_terms(weights[0], weights[1]), next_terms(weights[2], weights[3])};
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto dim = [&](uint32_t half) {
        return uint2{__byte_perm(word_at(values[0], i), word_at(values[1], i), half),
                     __byte_perm(word_at(values[2], i), word_at(values[3], i), half)};
      };
#pragma unroll
      for (const uint2& term : terms) mma<Scalar::bf16>(sums_[i], dim(0x5410), dim(0x7632), term);
    }
  }

  float4* exchange_;
  int warps_;
  float scale_;
  uint32_t visible_;
  float weights_[kScores];
  float total_ = 0;
  Sums sums_[4];
};

// A run of one step, which goes straight into registers.
class OnlyStep {
 public:
  __device__ void load_keys(const Run& run) {
    run.each_key_octet(0, [&](int i, const uint4* at) { keys_[i] = __ldcs(at); });
  }

  // `own` may have this warp's dims of the key at the row's own position, which the pool then need
  // not have. That position's value is `head_dim` further on.
  __device__ void attend(const Run& run, Steps& steps, const uint4 (&q)[2],
                         const uint16_t* own = nullptr, int head_dim = 0) {
    if (own != nullptr) {
#pragma unroll
      for (int i = 0; i < kStepOctets; ++i) {
        if (i / 2 * 8 + lane_id() / 4 != run.own_key()) continue;
        keys_[i] = *reinterpret_cast<const uint4*>(own + dim_of(i % 2));
      }
    }
    steps.share_scores(q, keys_);
    StepOctets values;
    run.each_value_octet(0, [&](int i, const uint4* at) { values[i] = __ldcs(at); });
    __syncthreads();
    steps.weigh(run.visible_keys(), false);
    if (own != nullptr) {
#pragma unroll
      for (int i = 0; i < kStepOctets; ++i) {
        if (key_of(i) != run.own_key()) continue;
        values[i] = reinterpret_cast<const uint4*>(own + head_dim)[lane_id() / 4];
      }
    }
    steps.add_values(values);
  }

 private:
  StepOctets keys_;
};

}  // namespace abba::cuda::tensor_attention
