#pragma once

// Gated DeltaNet, for `tokens` consecutive rows of each sequence. A causal 4-tap convolution and
// SiLU act on q, k and v. q and k are scaled by 1 / sqrt(sum of squares + 1e-6), and q also by
// 1 / sqrt(key_dim). With beta = sigmoid(b) and g = decay softplus(a + dt_bias):
//
//   S = exp(g) S;  S += k (beta (v - S'k))';  o = S'q

#include <span>

#include "kernels/common/views.hpp"

namespace abba {

inline constexpr int kConvolutionTaps = 4;
inline constexpr int kMaxDeltaDim = 128;

struct DeltaNet {
  int sequences = 0;
  int tokens = 0;
  int key_heads = 0;
  int value_heads = 0;
  int key_dim = 0;  // both are multiples of 8 up to 128
  int value_dim = 0;
  bool tiled_heads = false;            // see key_head()
  Input qkv;                           // a row is every head's q, then every k, then every v
  Input a, b;                          // [row][value head]
  const float* convolution = nullptr;  // [qkv channel][tap, oldest first]
  const float* decay = nullptr;        // -exp(A_log), for each value head
  const float* dt_bias = nullptr;
  // [sequence][value head][head_state()], 16-byte aligned: S as [key_dim][value_dim], then the
  // three latest inputs, oldest first, of the head's channels(). Value heads that share a key head
  // each keep a copy of its inputs, so that no block reads what another writes.
  float* state = nullptr;
  Output out;  // packed [row][value head][value_dim]
  // Optional. With them `out` is the gated norm of o, with the bits of a GatedNorm of an fp32 o.
  Input z;
  const float* norm_weight = nullptr;
  float eps = 1e-6F;
  // Optional: scratch_elements() of them. Without it, a prompt goes through a block a head.
  std::span<float> scratch = {};

  [[nodiscard]] ABBA_PORTABLE int key_head(int head) const {
    return tiled_heads ? head % key_heads : head / (value_heads / key_heads);
  }
  [[nodiscard]] ABBA_PORTABLE int channels() const { return 2 * key_dim + value_dim; }
  [[nodiscard]] ABBA_PORTABLE int head_state() const {
    return key_dim * value_dim + (kConvolutionTaps - 1) * channels();
  }
  [[nodiscard]] ABBA_PORTABLE int qkv_width() const {
    return 2 * key_heads * key_dim + value_heads * value_dim;
  }

  // Where in a row of `qkv` a head finds its channel (q, then k, then v).
  [[nodiscard]] ABBA_PORTABLE int column(int head, int channel) const {
    if (channel < 2 * key_dim) {
      return (channel / key_dim * key_heads + key_head(head)) * key_dim + channel % key_dim;
    }
    return 2 * key_heads * key_dim + head * value_dim + channel - 2 * key_dim;
  }
};

void check(const DeltaNet& net);

// What the recurrence reads of a head's token: q, k and v, and a few scalars.
inline constexpr int kPreparedFloats = 3 * kMaxDeltaDim + 8;

// Those, then o, and room to align them.
inline int64_t scratch_elements(const DeltaNet& net) {
  return net.tokens <= 1 ? 0
                         : int64_t{net.sequences} * net.tokens * net.value_heads *
                                   (kPreparedFloats + kMaxDeltaDim) +
                               4;
}

namespace cpu {

// Walks S in panels of `panel` (8 or 32) columns; the same bits.
void delta_net_panels(const DeltaNet& net, Queue queue, int panel);

}  // namespace cpu

namespace cuda {

// A block a head, with S in registers. With 56 `registers` a thread, rather than 128, a block
// shares its SM with another or with a chain's. That applies to one token of 128 x 128 heads; the
// bits are always the same.
void delta_net_sliced(const DeltaNet& net, Queue queue, int registers);

// The same bits for a prompt, with each head's columns dealt to blocks, `columns` (16 or 32) each.
// That needs scratch and 128 x 128 heads; anything else goes to delta_net_sliced().
void delta_net_columns(const DeltaNet& net, Queue queue, int columns);

}  // namespace cuda
}  // namespace abba
