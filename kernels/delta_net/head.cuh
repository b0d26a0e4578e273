#pragma once

// Gated DeltaNet, a block a head. S stays in registers for all of a call's tokens: a warp holds a
// slice of its rows, a lane four columns. One pass over S gives both S'k and S'q, since the updated
// S'q is the old one plus (k.q) times the change.

#include "kernels/delta_net/slices.cuh"
#include "kernels/norm/gated_head.cuh"

namespace abba::cuda::sliced_delta {

inline constexpr int kWarps = kSlices;

struct alignas(16) Quad {
  float values[4];
  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};

struct Shared {
  float channels[3 * kMaxDeltaDim];  // q, k and v, before q and k are scaled
  Quad recalled[kWarps][kWarp];      // each slice's share of S'k
  Quad read[kWarps][kWarp];          // and of S'q
  float2 gates;                      // the retention, and beta
  Lengths lengths;

  // A column's results replace its first shares. S grows by the unscaled k times the change.
  __device__ Quad* change() { return recalled[0]; }
  __device__ Quad* o() { return read[0]; }
};

inline bool is_usual(const DeltaNet& net) {
  return net.key_dim == kMaxDeltaDim && net.value_dim == kMaxDeltaDim &&
         net.qkv.type == Scalar::f32 && net.a.type == Scalar::f32 && net.b.type == Scalar::f32;
}

// A thread's part of its block's head. Its time is its instruction count, which knowing is_usual()
// and one token halves.
template <bool kUsual>
class Head {
 public:
  // Loads S.
  __device__ Head(const DeltaNet& net, Shared& shared) : net_(known(net)), shared_(shared) {
#pragma unroll
    for (int i = 0; i < kSlice; ++i) {
      if (has_state_) s_[i] = row_in_memory(i);
    }
  }

  // Waits for the previous kernel, and stores the row's output. The token's k, change and retention
  // are then in shared memory, and S is as it was.
  __device__ void read(int row) {
    const float gate = take_inputs(row);
    __syncthreads();
    if (warp_ == kWarps - 2) {
      const Lengths lengths = lengths_of(net_, shared_.channels);
      if (lane_id() == 0) shared_.lengths = lengths;
    }
    shared_.read[warp_][lane_id()] = project(0);
    shared_.recalled[warp_][lane_id()] = project(net_.key_dim);
    __syncthreads();
    if (threadIdx.x < kMaxDeltaDim) resolve(threadIdx.x);
    __syncthreads();
    if (col_ >= 0) store_output(row, gate);
  }

  __device__ void update(float kept, const float* k, Quad change) {
#pragma unroll
    for (int i = 0; i < 4 * kSlice; ++i) {
      float& value = s_[i / 4][i % 4];
      value = fmaf(of_row(k, i / 4), change[i % 4], value * kept);
    }
  }

  __device__ void store() const {
#pragma unroll
    for (int i = 0; i < kSlice; ++i) {
      if (has_state_) row_in_memory(i) = s_[i];
    }
  }

 private:
  __device__ static DeltaNet known(DeltaNet net) {
    if (kUsual) {
      net.key_dim = net.value_dim = kMaxDeltaDim;
      net.qkv.type = net.a.type = net.b.type = Scalar::f32;
    }
    return net;
  }

  __device__ Quad& row_in_memory(int i) const { return mine_[i * net_.value_dim / 4]; }

  // q and k are zero for rows that S lacks.
  __device__ float of_row(const float* values, int i) const {
    return has_rows_ ? values[warp_ * kSlice + i] : 0;
  }

  // Returns the gate of this thread's column of the output, if it has one.
  __device__ float take_inputs(int row) {
    const int head = blockIdx.x;
    if (threadIdx.x < net_.channels()) {
      float* inputs = state_ + net_.key_dim * net_.value_dim;
      Channel channel;
      channel.load(net_, head, threadIdx.x, inputs);
      const int column = net_.column(head, threadIdx.x);
      await_previous_kernel();
      shared_.channels[threadIdx.x] = channel.push(load_one(row_of(net_.qkv, row), column));
      channel.save(net_, threadIdx.x, inputs);
      return 0;
    }
    if (col_ < 0) return 0;
    const bool gated = net_.z.data != nullptr && col_ < net_.value_dim;
    const float decay = net_.decay[head];
    const float dt_bias = net_.dt_bias[head];
    const float weight = gated ? net_.norm_weight[col_] : 0;
    await_previous_kernel();
    const uint32_t a = fetch_one(row_of(net_.a, row), head);
    const uint32_t b = fetch_one(row_of(net_.b, row), head);
    const uint32_t z = gated ? fetch_one(row_of(net_.z, row), head * net_.value_dim + col_) : 0;
    if (col_ == 0) shared_.gates.x = retention(decay, unpack_one(a, net_.a.type), dt_bias);
    if (col_ == kWarp) shared_.gates.y = sigmoid(unpack_one(b, net_.b.type));
    return gate_of(weight, unpack_one(z, net_.z.type));
  }

  // This slice's share of the retained S times the channels from `first` on.
  __device__ Quad project(int first) const {
    Quad sum = {};
#pragma unroll
    for (int i = 0; i < 4 * kSlice; ++i) {
      sum[i % 4] = fmaf(s_[i / 4][i % 4], of_row(shared_.channels + first, i / 4), sum[i % 4]);
    }
#pragma unroll
    for (int j = 0; j < 4; ++j) sum[j] *= shared_.gates.x;
    return sum;
  }

  __device__ static float add_slices(const Quad (&slices)[kWarps][kWarp], int col) {
    float sum = 0;
#pragma unroll 8
    for (int warp = 0; warp < kWarps; ++warp) sum += slices[warp][col / 4][col % 4];
    return sum;
  }

  // Works out column `col` of the change to S, and of o, which is zero past value_dim.
  __device__ void resolve(int col) {
    const float v = col < net_.value_dim ? shared_.channels[2 * net_.key_dim + col] : 0;
    const auto [change, o] =
        solve(shared_.lengths, shared_.gates.y, v, add_slices(shared_.recalled, col),
              add_slices(shared_.read, col));
    shared_.change()[col / 4][col % 4] = change;
    shared_.o()[col / 4][col % 4] = o;
  }

  __device__ void store_output(int row, float gate) const {
    float o = shared_.o()[col_ / 4][col_ % 4];
    if (net_.z.data != nullptr) {
      const Quad mine = shared_.o()[lane_id()];
      o = o * head_inverse(mine.values, net_.value_dim, net_.eps) * gate;
    }
    if (col_ < net_.value_dim)
      store_one(row_of(net_.out, row), blockIdx.x * net_.value_dim + col_, o);
  }

  const DeltaNet net_;
  Shared& shared_;
  const int warp_ = warp_id();
  // The last four warps have no channel. They work out the gates, and a column of the output each.
  const int col_ = threadIdx.x - 3 * kMaxDeltaDim;
  const bool has_rows_ = kUsual || warp_ * kSlice < net_.key_dim;
  const bool has_state_ = has_rows_ && lane_id() * 4 < net_.value_dim;
  float* const state_ =
      net_.state + (int64_t{blockIdx.y} * net_.value_heads + blockIdx.x) * net_.head_state();
  Quad* const mine_ = reinterpret_cast<Quad*>(state_ + warp_ * kSlice * net_.value_dim) + lane_id();
  Quad s_[kSlice] = {};
};

}  // namespace abba::cuda::sliced_delta
