// Gated DeltaNet for a prompt, with the bits of delta_net.cu. Only S depends on earlier tokens, and
// its columns do not depend on one another:
//
//   prepare  the convolution, the gates and the lengths, for all tokens at once
//   recur    four lanes a column of S, each with four slices of it in registers
//
// and then the gated norm, if there is one.

#include <cuda_pipeline.h>

#include "kernels/delta_net/slices.cuh"
#include "kernels/norm/norm.hpp"

namespace abba::cuda {
namespace sliced_delta {

constexpr int kDim = kMaxDeltaDim;
constexpr int kChannels = 3 * kDim;
constexpr int kFewestTokens = 8;
constexpr int kHistory = kConvolutionTaps - 1;

struct alignas(16) Scalars {
  Lengths lengths;
  float kept;
  float beta;
};

// In scratch, [sequence][head][token].
struct alignas(16) Prepared {
  float channels[kChannels];
  Scalars scalars;
};
static_assert(sizeof(Prepared) == kPreparedFloats * sizeof(float));

ABBA_PORTABLE Prepared* prepared(const DeltaNet& net, int64_t sequence, int head) {
  const auto first = round_up<uintptr_t>(reinterpret_cast<uintptr_t>(net.scratch.data()), 16);
  return reinterpret_cast<Prepared*>(first) + (sequence * net.value_heads + head) * net.tokens;
}

__device__ inline float* state_of(const DeltaNet& net, int64_t sequence, int head) {
  return net.state + (sequence * net.value_heads + head) * net.head_state();
}

constexpr int kPreparedTokens = kChannels / kWarp;  // of a block, which has a warp for each

__global__ void __launch_bounds__(kChannels) prepare(const __grid_constant__ DeltaNet net) {
  __shared__ float q_and_k[kPreparedTokens][2 * kDim];
  const int head = blockIdx.x;
  const int first = blockIdx.y * kPreparedTokens;
  const int first_row = blockIdx.z * net.tokens + first;
  const int count = min(kPreparedTokens, net.tokens - first);
  const int column = net.column(head, threadIdx.x);
  Prepared* tokens = prepared(net, blockIdx.z, head) + first;
  await_previous_kernel();

  Channel channel;
  channel.load(net, head, threadIdx.x, state_of(net, blockIdx.z, head) + kDim * kDim);
  float inputs[kPreparedTokens];
#pragma unroll
  for (int i = -kHistory; i < kPreparedTokens; ++i) {
    if (first + i < 0 || i >= count) continue;
    (i < 0 ? channel.history[kHistory + i] : inputs[i]) =
        load_one(row_of(net.qkv, first_row + i), column);
  }
#pragma unroll
  for (int i = 0; i < kPreparedTokens; ++i) {
    if (i >= count) continue;
    const float value = tokens[i].channels[threadIdx.x] = channel.push(inputs[i]);
    if (threadIdx.x < 2 * kDim) q_and_k[i][threadIdx.x] = value;
  }
  __syncthreads();

  const int token = warp_id();
  if (token >= count) return;
  const Lengths lengths = lengths_of(net, q_and_k[token]);
  if (lane_id() != 0) return;
  const float a = load_one(row_of(net.a, first_row + token), head);
  const float b = load_one(row_of(net.b, first_row + token), head);
  tokens[token].scalars = {lengths, retention(net.decay[head], a, net.dt_bias[head]), sigmoid(b)};
}

constexpr int kLanes = 4;  // of a column
constexpr int kLaneRows = kDim / kLanes;
constexpr int kWindow = 8;  // tokens in each half of shared memory
constexpr int kMostColumns = 32;

// Each lane's part of q and of k is padded, so that the four meet different banks.
struct alignas(16) Token {
  float4 q_and_k[2][kLanes][kLaneRows / 4 + 1];
  float v[kMostColumns];
  Scalars scalars;
};

__device__ inline void request(Token (&window)[kWindow], const Prepared* from, int count,
                               int first_col, int columns) {
  constexpr int kQuads = 2 * kDim / 4;
  for (unsigned i = threadIdx.x; i < count * kQuads; i += blockDim.x) {
    const unsigned quad = i % kQuads;
    __pipeline_memcpy_async(&window[i / kQuads].q_and_k[quad / 32][quad / 8 % kLanes][quad % 8],
                            from[i / kQuads].channels + 4 * quad, sizeof(float4));
  }
  const int token = threadIdx.x / 8;
  const int quad = threadIdx.x % 8;
  if (token < count && 4 * quad < columns) {
    __pipeline_memcpy_async(window[token].v + 4 * quad,
                            from[token].channels + 2 * kDim + first_col + 4 * quad, sizeof(float4));
  }
  if (token < count && quad < sizeof(Scalars) / sizeof(float4)) {
    __pipeline_memcpy_async(reinterpret_cast<float4*>(&window[token].scalars) + quad,
                            reinterpret_cast<const float4*>(&from[token].scalars) + quad,
                            sizeof(float4));
  }
  __pipeline_commit();
}

// The sum of a column's slices, in all its lanes. Lanes take turns, since the order is fixed.
__device__ inline float add_in_turn(const float (&slices)[kSlices / kLanes]) {
  float sum = 0;
#pragma unroll
  for (int turn = 0; turn < kLanes; ++turn) {
#pragma unroll
    for (const float slice : slices) sum += slice;
    sum = __shfl_sync(kAllLanes, sum, turn, kLanes);
  }
  return sum;
}

__device__ inline float advance(float (&s)[kLaneRows], const Token& token) {
  const Scalars scalars = token.scalars;
  float rows[2][kLaneRows];
  float slices[2][kSlices / kLanes];
#pragma unroll
  for (int which = 1; which >= 0; --which) {
#pragma unroll
    for (int i = 0; i < kLaneRows; i += 4) {
      const float4 four = token.q_and_k[which][threadIdx.x % kLanes][i / 4];
      rows[which][i] = four.x, rows[which][i + 1] = four.y, rows[which][i + 2] = four.z,
      rows[which][i + 3] = four.w;
    }
#pragma unroll
    for (int slice = 0; slice < kSlices / kLanes; ++slice) {
      float sum = 0;
#pragma unroll
      for (int i = slice * kSlice; i < (slice + 1) * kSlice; ++i)
        sum = fmaf(s[i], rows[which][i], sum);
      slices[which][slice] = sum * scalars.kept;
    }
  }
  const auto [change, o] = solve(scalars.lengths, scalars.beta, token.v[threadIdx.x / kLanes],
                                 add_in_turn(slices[1]), add_in_turn(slices[0]));
#pragma unroll
  for (int i = 0; i < kLaneRows; ++i) s[i] = fmaf(rows[1][i], change, s[i] * scalars.kept);
  return o;
}

// `o` is the call's output, or what its gated norm reads.
__global__ void __launch_bounds__(kMostColumns* kLanes)
    recur(const __grid_constant__ DeltaNet net, Output o) {
  __shared__ Token windows[2][kWindow];
  const int columns = blockDim.x / kLanes;
  const int first_col = blockIdx.x * columns;
  const int col = first_col + threadIdx.x / kLanes;
  const int head = blockIdx.y;
  const int first_row = blockIdx.z * net.tokens;
  const Prepared* tokens = prepared(net, blockIdx.z, head);
  float* state = state_of(net, blockIdx.z, head);
  float* mine = state + threadIdx.x % kLanes * kLaneRows * kDim + col;
  await_previous_kernel();

  request(windows[0], tokens, min(kWindow, net.tokens), first_col, columns);
  float s[kLaneRows];
#pragma unroll
  for (int i = 0; i < kLaneRows; ++i) s[i] = mine[i * kDim];
#pragma unroll 1
  for (int first = 0; first < net.tokens; first += kWindow) {
    const int side = first / kWindow % 2;
    const int next = first + kWindow;
    __pipeline_wait_prior(0);
    __syncthreads();
    request(windows[1 - side], tokens + next, max(0, min(kWindow, net.tokens - next)), first_col,
            columns);
#pragma unroll 2
    for (int i = 0; i < min(kWindow, net.tokens - first); ++i) {
      const float value = advance(s, windows[side][i]);
      if (threadIdx.x % kLanes == 0)
        store_one(row_of(o, first_row + first + i), head * kDim + col, value);
    }
  }
#pragma unroll
  for (int i = 0; i < kLaneRows; ++i) mine[i * kDim] = s[i];

  // The convolution's latest inputs.
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < kHistory * kChannels;
       i += gridDim.x * blockDim.x) {
    const int row = first_row + net.tokens - kHistory + i / kChannels;
    state[kDim * kDim + i] = load_one(row_of(net.qkv, row), net.column(head, i % kChannels));
  }
}

}  // namespace sliced_delta

void delta_net_columns(const DeltaNet& net, Queue queue, int columns) {
  using namespace sliced_delta;
  require(columns == 16 || columns == kMostColumns, "columns", "is neither 16 nor 32");
  if (net.tokens < kFewestTokens || net.key_dim != kDim || net.value_dim != kDim ||
      std::ssize(net.scratch) < scratch_elements(net)) {
    return delta_net_sliced(net, queue, 56);
  }
  check(net);
  const bool normed = net.z.data != nullptr;
  const Output o =
      normed ? Output{prepared(net, net.sequences, 0), Scalar::f32, net.value_heads * kDim}
             : net.out;
  launch(prepare,
         {dim3(net.value_heads, ceil_div(net.tokens, kPreparedTokens), net.sequences), kChannels},
         queue, net);
  launch(recur, {dim3(kDim / columns, net.value_heads, net.sequences), columns * kLanes}, queue,
         net, o);
  if (!normed) return;
  gated_norm({net.sequences * net.tokens, net.value_heads, kDim, net.eps, o, net.z, net.norm_weight,
              net.out},
             queue, 256);
}

}  // namespace abba::cuda
