#pragma once

// The scalar parts of one token's update.

#include "kernels/common/activation.hpp"
#include "kernels/delta_net/delta_net.hpp"

namespace abba {

// One channel's convolution, and its three latest inputs.
struct Channel {
  float taps[kConvolutionTaps];
  float history[kConvolutionTaps - 1];

  // `inputs` is the part of a head's state that follows S.
  ABBA_PORTABLE void load(const DeltaNet& net, int head, int channel, const float* inputs) {
    load_at(net, net.column(head, channel), channel, inputs);
  }

  ABBA_PORTABLE void load_at(const DeltaNet& net, int column, int channel, const float* inputs) {
    const float* weights = net.convolution + int64_t{column} * kConvolutionTaps;
    for (int i = 0; i < kConvolutionTaps; ++i) taps[i] = weights[i];
    for (int i = 0; i < kConvolutionTaps - 1; ++i)
      history[i] = inputs[i * net.channels() + channel];
  }

  ABBA_PORTABLE void save(const DeltaNet& net, int channel, float* inputs) const {
    for (int i = 0; i < kConvolutionTaps - 1; ++i)
      inputs[i * net.channels() + channel] = history[i];
  }

  ABBA_PORTABLE float push(float input) {
    float sum = 0;
    for (int i = 0; i < kConvolutionTaps - 1; ++i) sum = fmaf(taps[i], history[i], sum);
    history[0] = history[1];
    history[1] = history[2];
    history[2] = input;
    return silu(fmaf(taps[kConvolutionTaps - 1], input, sum));
  }
};

ABBA_PORTABLE float inverse_length(float squares) { return 1 / sqrtf(squares + 1e-6F); }

ABBA_PORTABLE float query_scale(const DeltaNet& net, float squares) {
  return inverse_length(squares) / sqrtf(static_cast<float>(net.key_dim));
}

// exp(g): how much of S survives a token.
ABBA_PORTABLE float retention(float decay, float a, float dt_bias) {
  return expf(decay * softplus(a + dt_bias));
}

}  // namespace abba
