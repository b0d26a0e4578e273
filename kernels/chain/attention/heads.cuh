#pragma once

// A block's own pool write: its queries, its key and its value, into shared memory.
//
// A thread has an octet of each 256 dims of a head. The sum of squares has the order of
// pool_write.cu: a butterfly over each 32 dims, and then one over those sums.

#include "kernels/attention/group.cuh"
#include "kernels/common/activation.hpp"
#include "kernels/pool_write/heads.hpp"

namespace abba::cuda::tensor_attention {

// What the heads need but their projections.
template <int kDim>
struct alignas(16) Tables {
  float weights[2][kDim];  // of queries, and of keys
  float cos[kDim / 2];
  float sin[kDim / 2];

  // A block has a thread for every two dims.
  __device__ void load_weights(const PoolWrite& write) {
    if (write.q_weight.empty()) return;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int dim = i * kDim / 2 + threadIdx.x;
      weights[0][dim] = write.q_weight.data()[dim];
      weights[1][dim] = write.k_weight.data()[dim];
    }
  }
  __device__ void load_angles(const PoolWrite& write, int position) {
    const int half = write.rotary_dims / 2;
    if (threadIdx.x >= half) return;
    cos[threadIdx.x] = write.cos.data()[int64_t{position} * half + threadIdx.x];
    sin[threadIdx.x] = write.sin.data()[int64_t{position} * half + threadIdx.x];
  }
};

// The group's queries are followed by the key and the value.
template <int kDim>
class BlockHeads {
 public:
  __device__ BlockHeads(const PoolWrite& write, const Group& group) : write_(write), group_(group) {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      from_[round] = static_cast<const uint16_t*>(input_of(place_of(round)).source().data);
    }
  }

  __device__ void fetch() {
#pragma unroll
    for (int i = 0; i < kRounds * kOctets; ++i) {
      if (!exists(i / kOctets)) continue;
      raw_[i] = *reinterpret_cast<const uint4*>(from_[i / kOctets] + first_dim(i % kOctets));
    }
  }

  // `heads` gets the bf16 values of each in turn.
  __device__ void prepare(const Tables<kDim>& tables, uint16_t* heads) {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      if (!exists(round)) break;
      const int place = place_of(round);
      uint4* values = raw_ + round * kOctets;
      normalize(place, tables, values);
      rotate(place, tables, values, heads + place * kDim);
    }
  }

 private:
  static constexpr int kLanes = std::min(kWarp, kDim / kOctet);  // of a head
  static constexpr int kOctets = kDim / kOctet / kLanes;
  static constexpr int kAtOnce = kDim / 2 / kLanes;
  static constexpr int kRounds = ceil_div(kMmaColumns + 2, kAtOnce);

  __device__ static int first_dim(int octet) {
    return (octet * kLanes + threadIdx.x % kLanes) * kOctet;
  }
  __device__ static int place_of(int round) { return round * kAtOnce + threadIdx.x / kLanes; }
  __device__ bool exists(int round) const { return round * kAtOnce < group_.heads + 2; }

  // The head whose projection it starts from. Places past the value repeat it.
  __device__ Head input_of(int place) const {
    const bool own_value = place > group_.heads && write_.values != ValueMode::from_keys;
    const int key = write_.heads + group_.kv_head;
    return {write_, group_.row,
            place < group_.heads ? group_.first_head + place
                                 : key + (own_value ? write_.pool.kv_heads : 0)};
  }

  __device__ static Octet octet_at(const float* values) {
    const auto* words = reinterpret_cast<const uint4*>(values);
    return unpack({words[0], words[1]}, Scalar::f32);
  }

  // Of the 32 dims that this thread's octet is in.
  __device__ static float squares_of(Octet x) {
#pragma unroll
    for (float& value : x.values) value = warp_sum<4>(value * value);
#pragma unroll
    for (int apart = kOctet / 2; apart > 0; apart /= 2) {
#pragma unroll
      for (int i = 0; i < apart; ++i) x[i] += x[i + apart];
    }
    return x[0];
  }

  __device__ void normalize(int place, const Tables<kDim>& tables, uint4* values) const {
    float squares = 0;
#pragma unroll
    for (int i = 0; i < kOctets; ++i) {
      if (!write_.bias.empty()) {
        const float* bias = input_of(place).bias() + first_dim(i);
        Octet x = unpack({values[i]}, Scalar::bf16);
#pragma unroll
        for (int j = 0; j < kOctet; ++j) x[j] += bias[j];
        values[i] = pack(x, Scalar::bf16).low;
      }
      squares += squares_of(unpack({values[i]}, Scalar::bf16));
    }
#pragma unroll
    for (int apart = kLanes / 2; apart >= 4; apart /= 2) {
      squares += __shfl_xor_sync(kAllLanes, squares, apart);
    }
    const bool is_value = place > group_.heads;
    if (is_value ? write_.values == ValueMode::raw : write_.q_weight.empty()) return;
    const float inverse = inverse_rms(squares, kDim, write_.eps);
#pragma unroll
    for (int i = 0; i < kOctets; ++i) {
      Octet x = unpack({values[i]}, Scalar::bf16);
      const Octet weights = octet_at(tables.weights[place < group_.heads ? 0 : 1] + first_dim(i));
#pragma unroll
      for (int j = 0; j < kOctet; ++j) x[j] = x[j] * inverse * (is_value ? 1 : weights[j]);
      values[i] = pack(x, Scalar::bf16).low;
    }
  }

  __device__ void rotate(int place, const Tables<kDim>& tables, uint4* values,
                         uint16_t* head) const {
    const int half = write_.rotary_dims / 2;
    const auto at = [&](int dim) -> uint4& { return *reinterpret_cast<uint4*>(head + dim); };
    const auto store = [&] {
#pragma unroll
      for (int i = 0; i < kOctets; ++i) {
        if (place < group_.heads + 2) at(first_dim(i)) = values[i];
      }
    };
    store();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kOctets; ++i) {
      const int dim = first_dim(i);
      if (place > group_.heads || dim >= 2 * half) continue;
      const bool low = dim < half;
      const Octet partners = unpack({at(low ? dim + half : dim - half)}, Scalar::bf16);
      const Octet cos = octet_at(tables.cos + (low ? dim : dim - half));
      const Octet sin = octet_at(tables.sin + (low ? dim : dim - half));
      Octet x = unpack({values[i]}, Scalar::bf16);
#pragma unroll
      for (int j = 0; j < kOctet; ++j) {
        x[j] = fmaf(x[j], cos[j], (low ? -partners[j] : partners[j]) * sin[j]);
      }
      values[i] = pack(x, Scalar::bf16).low;
    }
    __syncwarp();
    store();
  }

  const PoolWrite& write_;
  const Group& group_;
  const uint16_t* from_[kRounds];
  uint4 raw_[kRounds * kOctets];
};

}  // namespace abba::cuda::tensor_attention
