// Gated DeltaNet in one kernel, a block a head. S stays in registers for all of a call's tokens: a
// warp holds a slice of its rows, a lane four columns. One pass over S gives both S'k
// and S'q, since the updated S'q is the old one plus (k.q) times the change.

#include "kernels/delta_net/slices.cuh"
#include "kernels/norm/gated_head.cuh"

namespace abba::cuda {
namespace sliced_delta {

constexpr int kWarps = kSlices;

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

  // A column's results replace its first shares. S grows by the unscaled k times the change.
  __device__ Quad* change() { return recalled[0]; }
  __device__ Quad* o() { return read[0]; }
};

__device__ inline float add_slices(const Quad (&slices)[kWarps][kWarp], int col) {
  float sum = 0;
#pragma unroll 8
  for (int warp = 0; warp < kWarps; ++warp) sum += slices[warp][col / 4][col % 4];
  return sum;
}

// Works out column `col` of the change to S, and of o, which is zero past value_dim.
__device__ inline void resolve(const DeltaNet& net, Shared& shared, int col, float beta) {
  const Lengths lengths = lengths_of(net, shared.channels);
  const float v = col < net.value_dim ? shared.channels[2 * net.key_dim + col] : 0;
  const auto [change, o] =
      solve(lengths, beta, v, add_slices(shared.recalled, col), add_slices(shared.read, col));
  shared.change()[col / 4][col % 4] = change;
  shared.o()[col / 4][col % 4] = o;
}

__device__ inline void store_output(const DeltaNet& net, Shared& shared, int col, float gate,
                                    Output out) {
  float o = shared.o()[col / 4][col % 4];
  if (net.z.data != nullptr) {
    const Quad mine = shared.o()[lane_id()];
    o = o * head_inverse(mine.values, net.value_dim, net.eps) * gate;
  }
  if (col < net.value_dim) store_one(out, col, o);
}

bool is_usual(const DeltaNet& net) {
  return net.key_dim == kMaxDeltaDim && net.value_dim == kMaxDeltaDim &&
         net.qkv.type == Scalar::f32 && net.a.type == Scalar::f32 && net.b.type == Scalar::f32;
}

// The kernel's time is its instruction count, which knowing is_usual() and one token halves.
template <int kRegisters, bool kUsual, bool kOneToken>
__global__ void __maxnreg__(kRegisters) delta_net(DeltaNet net) {
  __shared__ Shared shared;
  if (kUsual) {
    net.key_dim = net.value_dim = kMaxDeltaDim;
    net.qkv.type = net.a.type = net.b.type = Scalar::f32;
  }
  const int head = blockIdx.x;
  const int warp = warp_id();
  const bool has_channel = threadIdx.x < net.channels();
  const bool has_rows = kUsual || warp * kSlice < net.key_dim;
  const bool has_state = has_rows && lane_id() * 4 < net.value_dim;
  float* state = net.state + (int64_t{blockIdx.y} * net.value_heads + head) * net.head_state();
  float* inputs = state + net.key_dim * net.value_dim;
  Quad* mine = reinterpret_cast<Quad*>(state + warp * kSlice * net.value_dim) + lane_id();
  release_next_kernel();

  Quad s[kSlice] = {};
#pragma unroll
  for (int i = 0; i < kSlice; ++i) {
    if (has_state) s[i] = mine[i * net.value_dim / 4];
  }
  // The last four warps have no channel. They work out the gates, and a column of the output each.
  const int col = threadIdx.x - 3 * kMaxDeltaDim;
  const int first_col = head * net.value_dim;
  const int tokens = kOneToken ? 1 : net.tokens;
  for (int token = 0; token < tokens; ++token) {
    const int row = blockIdx.y * tokens + token;
    float gate = 0;
    if (has_channel) {
      Channel channel;
      channel.load(net, head, threadIdx.x, inputs);
      const int column = net.column(head, threadIdx.x);
      await_previous_kernel();
      shared.channels[threadIdx.x] = channel.push(load_one(row_of(net.qkv, row), column));
      channel.save(net, threadIdx.x, inputs);
    } else if (col >= 0) {
      const bool gated = net.z.data != nullptr && col < net.value_dim;
      const float decay = net.decay[head];
      const float dt_bias = net.dt_bias[head];
      const float weight = gated ? net.norm_weight[col] : 0;
      await_previous_kernel();
      const uint32_t a = fetch_one(row_of(net.a, row), head);
      const uint32_t b = fetch_one(row_of(net.b, row), head);
      const uint32_t z = gated ? fetch_one(row_of(net.z, row), first_col + col) : 0;
      if (col == 0) shared.gates.x = retention(decay, unpack_one(a, net.a.type), dt_bias);
      if (col == kWarp) shared.gates.y = sigmoid(unpack_one(b, net.b.type));
      gate = gate_of(weight, unpack_one(z, net.z.type));
    }
    __syncthreads();

    // q and k are zero for rows that S lacks.
    const auto channel_at = [&](int first, int i) {
      return has_rows ? shared.channels[first + warp * kSlice + i] : 0;
    };
    const float kept = shared.gates.x;
    const auto project = [&](int first) {
      Quad sum = {};
#pragma unroll
      for (int i = 0; i < 4 * kSlice; ++i) {
        sum[i % 4] = fmaf(s[i / 4][i % 4], channel_at(first, i / 4), sum[i % 4]);
      }
#pragma unroll
      for (int j = 0; j < 4; ++j) sum[j] *= kept;
      return sum;
    };
    shared.read[warp][lane_id()] = project(0);
    shared.recalled[warp][lane_id()] = project(net.key_dim);
    __syncthreads();

    if (threadIdx.x < kMaxDeltaDim) resolve(net, shared, threadIdx.x, shared.gates.y);
    __syncthreads();

    if (col >= 0) store_output(net, shared, col, gate, offset(row_of(net.out, row), first_col));
    const Quad change = shared.change()[lane_id()];
#pragma unroll
    for (int i = 0; i < 4 * kSlice; ++i) {
      float& value = s[i / 4][i % 4];
      value = fmaf(channel_at(net.key_dim, i / 4), change[i % 4], value * kept);
    }
    if (!kOneToken) __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kSlice; ++i) {
    if (has_state) mine[i * net.value_dim / 4] = s[i];
  }
}

}  // namespace sliced_delta

void delta_net_sliced(const DeltaNet& net, Queue queue, int registers) {
  using sliced_delta::delta_net;
  check(net);
  require(registers == 56 || registers == 128, "registers", "is neither 56 nor 128");
  launch(!sliced_delta::is_usual(net) ? delta_net<128, false, false>
         : net.tokens > 1             ? delta_net<128, true, false>
         : registers == 56            ? delta_net<56, true, true>
                                      : delta_net<128, true, true>,
         {dim3(net.value_heads, net.sequences), sliced_delta::kWarps * kWarp}, queue, net);
}

}  // namespace abba::cuda
