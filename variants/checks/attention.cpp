#include "kernels/attention/reference.hpp"
#include "variants/checks/cases.hpp"
#include "variants/checks/pages.hpp"

namespace abba::checks {
namespace {

// Scores this far apart weigh keys unevenly, and still let many of them count.
constexpr float kScoreDeviation = 1.5F;

// Slots that no row sees stay NaN: later ones, those before the window, and other layers'.
void fill_visible(Problem& problem, Array& pool, const Attention& attention, int lookback) {
  const Batch& batch = attention.batch;
  const int64_t width = attention.pool.slot_elements();
  std::vector<bool> filled(attention.pool.elements / width);
  for (int sequence = 0; sequence < batch.sequences; ++sequence) {
    const int start = batch.start[sequence];
    for (int position = std::max(start - lookback, 0); position < start + batch.tokens;
         ++position) {
      const int64_t key = key_index(batch, attention.pool, attention.layer, sequence, position);
      if (filled[key / width]) continue;
      filled[key / width] = true;
      problem.fill(pool, key, width, 1);
      problem.fill(pool, key + kPageSlots * width, width, 1);
    }
  }
}

Attention attention_of(Batch batch, int heads, Pool pool, int window, Scalar type,
                       int padding = 0) {
  return {.batch = batch,
          .pool = pool,
          .layer = heads % 2,
          .heads = heads,
          .window = window,
          .scale = window > 0 ? 1 : 1 / std::sqrt(static_cast<float>(pool.head_dim)),
          .out = given_rows(type, heads * pool.head_dim + padding)};
}

Attention gated(Attention attention, int padding) {
  attention.gate_head_stride = 2 * attention.pool.head_dim;
  attention.gate = given_rows(Scalar::bf16, attention.heads * attention.gate_head_stride + padding);
  return attention;
}

}  // namespace

void build(Problem& problem, Attention& attention) {
  Batch& batch = attention.batch;
  const int lookback = attention.window > 0 ? attention.window - 1 : batch.limit;
  Array& pool = add_pages(problem, batch, attention.pool, attention.layer, Role::input, lookback);
  fill_visible(problem, pool, attention, lookback);

  const int64_t dim = attention.pool.head_dim;
  const int64_t width = attention.heads * dim;
  problem.fill_rows(problem.each("q", attention.q, Role::input, Scalar::bf16, batch.tokens * width),
                    width, width,
                    kScoreDeviation / (attention.scale * std::sqrt(static_cast<float>(dim))));
  problem.input("gate", attention.gate,
                int64_t{attention.heads - 1} * attention.gate_head_stride + dim, batch.tokens);
  problem.scratch(attention, Scalar::f32);
  expect_rows(problem.output("out", attention.out, batch.tokens), reference::result_of(attention),
              width, attention.out.stride);
}

Cases attention_cases() {
  using enum Scalar;
  return {
      {"many sequences", attention_of(batch_shape(300, 1, 20), 1, pool_shape(1, 8), 0, f32)},
      {"mixed lengths", attention_of(batch_shape(17, 1, 150), 4, pool_shape(2, 128), 0, f32)},
      {"gated", gated(attention_of(batch_shape(8, 1, 70), 6, pool_shape(1, 256), 0, f16), 0)},
      {"a prompt", attention_of(batch_shape(3, 19, 80), 2, pool_shape(2, 64), 0, bf16)},
      {"a window", attention_of(batch_shape(8, 1, 200), 4, pool_shape(2, 256), 40, bf16)},
      {"a prompt past its window",
       attention_of(batch_shape(3, 9, 45), 3, pool_shape(1, 32), 7, f32)},
      {"a window of one", attention_of(batch_shape(3, 2, 33), 1, pool_shape(1, 16), 1, f32)},
      {"Gemma global", attention_of(batch_shape(3, 1, 90), 16, pool_shape(1, 512), 0, bf16)},
      {"ragged dims, odd strides",
       gated(attention_of(batch_shape(3, 2, 50), 15, pool_shape(3, 72), 0, f32, 3), 1)},
      {"a ragged wide head", attention_of(batch_shape(3, 1, 40), 7, pool_shape(1, 272), 0, f32)},
      {"a long prompt, gated",
       gated(attention_of(batch_shape(3, 37, 130), 3, pool_shape(1, 128), 0, f16), 0)},
      {"a prompt of wide heads, past its window",
       attention_of(batch_shape(2, 33, 120), 2, pool_shape(1, 256), 40, bf16)},
      {"a prompt of many heads",
       attention_of(batch_shape(2, 16, 20), 9, pool_shape(1, 512), 0, f32, 1)},
      {"a prompt whose runs grow",
       attention_of(batch_shape(2, 20, 2056), 1, pool_shape(1, 64), 0, f32)},
      {"every split", attention_of(batch_shape(2, 2, 4500), 2, pool_shape(1, 16), 0, f32)},
  };
}

}  // namespace abba::checks
