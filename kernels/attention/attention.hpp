#pragma once

// Causal grouped-query attention over the paged pool: out = softmax(scale q K) V, times
// sigmoid(gate) where there is one. A row at position p sees the keys in (p - window, p], which are
// already in the pool. Query head h reads KV head h / (heads / kv_heads).

#include <span>

#include "kernels/common/paging.hpp"
#include "kernels/common/views.hpp"

namespace abba {

inline constexpr int kMaxSplits = 64;
// A call of more rows goes through the scratch in turns.
inline constexpr int kMaxScratchRows = 256;

struct Attention {
  Batch batch;
  Pool pool;
  int layer = 0;
  int heads = 0;
  int window = 0;  // 0 is no window
  float scale = 1;
  const uint16_t* q = nullptr;  // bf16, packed [row][head][dim]
  Input gate;                   // optional
  int gate_head_stride = 0;
  Output out;                // [row][head][dim]
  std::span<float> scratch;  // scratch_elements() of them; CUDA alone uses it

  [[nodiscard]] ABBA_PORTABLE int first_key(int position) const {
    return window > 0 && position >= window ? position - window + 1 : 0;
  }
};

// Of the scratch, for one head's run: its values, and 32 bytes for the rest.
ABBA_PORTABLE int run_elements(const Attention& attention) { return attention.pool.head_dim + 8; }

void check(const Attention& attention);
int64_t scratch_elements(const Attention& attention);

namespace cpu {

// A task is one query head, or all that share a KV head; the same bits.
void attention_by_head(const Attention& attention, Queue queue);
void attention_by_group(const Attention& attention, Queue queue);
// A task is one of at most `splits` runs of a row's keys, which are merged in order.
void attention_runs(const Attention& attention, Queue queue, int splits);

}  // namespace cpu

namespace cuda {

// Each cuts a row's keys, by its own length, into at most `splits` runs, and merges them in order.
// Every kernel and number of splits is a numerics class. `tensor` needs a head_dim that is a
// multiple of 64.
void attention_scalar(const Attention& attention, Queue queue, int splits);
void attention_tensor(const Attention& attention, Queue queue, int splits);
// With the bits of `tensor`. While earlier kernels run, it brings each run's first keys into the
// L2.
void attention_tensor_ahead(const Attention& attention, Queue queue, int splits);
// With those bits too, for a prompt: 16 rows share each read of the keys, and merge their own runs.
// A few tokens, or heads too wide for the card's shared memory, go to attention_tensor_ahead().
void attention_tensor_prompt(const Attention& attention, Queue queue, int splits);

}  // namespace cuda
}  // namespace abba
