// S's columns are independent, so a panel of them takes both passes (recall, then update and read
// out) while it is in L1.

#include "kernels/common/require.hpp"
#include "kernels/common/vector_activation.hpp"
#include "kernels/delta_net/token.hpp"
#include "kernels/norm/gated_head.hpp"

namespace abba::cpu {
namespace {

struct Token {
  float channels[3 * kMaxDeltaDim];  // q, k and v
  float kept;
  float beta;
};

template <int kPanel>
void update_panel(const DeltaNet& net, const Token& token, int first, float* state, float* out) {
  constexpr int64_t kVectors = kPanel / kLanes;
  const float* q = token.channels;
  const float* k = q + net.key_dim;
  const float* v = k + net.key_dim + first;
  const Vector kept = splat(token.kept);
  Vector change[kVectors];
  Vector read[kVectors];
  for (int64_t j = 0; j < kVectors; ++j) change[j] = read[j] = zeros();

  for (int64_t i = 0; i < net.key_dim; ++i) {
    const float* s = state + i * net.value_dim + first;
    for (int64_t j = 0; j < kVectors; ++j) {
      change[j] = hn::MulAdd(hn::Mul(load(s + j * kLanes), kept), splat(k[i]), change[j]);
    }
  }
  for (int64_t j = 0; j < kVectors; ++j) {
    change[j] = hn::Mul(hn::Sub(load(v + j * kLanes), change[j]), splat(token.beta));
  }
  for (int64_t i = 0; i < net.key_dim; ++i) {
    float* s = state + i * net.value_dim + first;
    for (int64_t j = 0; j < kVectors; ++j) {
      const Vector next = hn::MulAdd(splat(k[i]), change[j], hn::Mul(load(s + j * kLanes), kept));
      store(next, s + j * kLanes);
      read[j] = hn::MulAdd(next, splat(q[i]), read[j]);
    }
  }
  for (int64_t j = 0; j < kVectors; ++j) store(read[j], out + first + j * kLanes);
}

// Passes `count` of a head's channels, which start at `column` of qkv, through the convolution and
// SiLU. This work leaves the memory free to bring `state`.
void convolve(const DeltaNet& net, int column, int count, float* channels, float* inputs,
              Lookahead& state) {
  const int64_t stride = net.channels();
  for (int64_t i = 0; i < count; i += kLanes) {
    Vector taps[kConvolutionTaps];
    hn::LoadInterleaved4(Floats(), net.convolution + (column + i) * kConvolutionTaps, taps[0],
                         taps[1], taps[2], taps[3]);
    const Vector window[kConvolutionTaps] = {load(inputs + i), load(inputs + stride + i),
                                             load(inputs + 2 * stride + i), load(channels + i)};
    Vector sum = zeros();
#pragma GCC unroll 4
    for (int tap = 0; tap < kConvolutionTaps; ++tap) {
      sum = hn::MulAdd(taps[tap], window[tap], sum);
      if (tap > 0) store(window[tap], inputs + (tap - 1) * stride + i);
      state.advance();
      state.advance();
    }
    store(vector_silu(sum), channels + i);
  }
}

Token read_token(const DeltaNet& net, int row, int head, float* inputs, Lookahead state) {
  const auto at = [&](Input view, int col) {
    return load_scalar(row_of(view, row).data, view.type, col);
  };
  Token token;
  float* q = token.channels;
  float* k = q + net.key_dim;
  for (const int first : {0, net.key_dim, 2 * net.key_dim}) {
    const int count = first < 2 * net.key_dim ? net.key_dim : net.value_dim;
    const int column = net.column(head, first);
    load_row(offset(row_of(net.qkv, row), column), count, q + first);
    convolve(net, column, count, q + first, inputs + first, state);
  }
  const float q_scale = query_scale(net, dot(q, q, net.key_dim));
  const float k_scale = inverse_length(dot(k, k, net.key_dim));
  for (int i = 0; i < net.key_dim; ++i) {
    q[i] *= q_scale;
    k[i] *= k_scale;
  }
  token.kept = retention(net.decay[head], at(net.a, head), net.dt_bias[head]);
  token.beta = sigmoid(at(net.b, head));
  return token;
}

void update_head(const DeltaNet& net, int sequence, int head, int panel) {
  float* state = net.state + (int64_t{sequence} * net.value_heads + head) * net.head_state();
  const int64_t first_column = int64_t{head} * net.value_dim;
  for (int row = sequence * net.tokens; row < (sequence + 1) * net.tokens; ++row) {
    const int64_t size = int64_t{net.key_dim} * net.value_dim;
    const Token token =
        read_token(net, row, head, state + size, {state, size * size_of(Scalar::f32)});
    float o[kMaxDeltaDim];
    int first = 0;
    for (; panel == 32 && first + 32 <= net.value_dim; first += 32) {
      update_panel<32>(net, token, first, state, o);
    }
    for (; first < net.value_dim; first += 8) update_panel<8>(net, token, first, state, o);

    const Output out = offset(row_of(net.out, row), first_column);
    if (net.z.data == nullptr) {
      store_row(o, net.value_dim, out);
    } else {
      gate_head(o, offset(row_of(net.z, row), first_column), net.norm_weight, net.value_dim,
                net.eps, out);
    }
  }
}

}  // namespace

void delta_net_panels(const DeltaNet& net, Queue /*queue*/, int panel) {
  check(net);
  require(panel == 8 || panel == 32, "panel", "is neither 8 nor 32");
#pragma omp parallel for collapse(2) schedule(static)
  for (int sequence = 0; sequence < net.sequences; ++sequence) {
    for (int head = 0; head < net.value_heads; ++head) update_head(net, sequence, head, panel);
  }
}

}  // namespace abba::cpu
