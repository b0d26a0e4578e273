#include "kernels/pool_write/heads.hpp"
#include "kernels/pool_write/reference.hpp"
#include "variants/checks/cases.hpp"
#include "variants/checks/pages.hpp"

namespace abba::checks {
namespace {

// A longer context would only make the cos and sin tables larger.
constexpr int kLongestContext = 203;

void add_span(Problem& problem, const char* name, std::span<const float>& span, int64_t count,
              float mean) {
  const float* unused = nullptr;
  Array& array = problem.shared(name, unused, Role::input, Scalar::f32, count);
  array.point = [&span, count](std::byte* data) {
    span = std::span(reinterpret_cast<const float*>(data), count);
  };
  array.point(array.pattern.data());
  problem.fill(array, 0, count, 0.5F, mean);
}

void expect_slots(Array& pool, const PoolWrite& write, const reference::PoolWriteResult& result) {
  const int64_t width = write.pool.slot_elements();
  for (int row = 0; row < write.batch.rows(); ++row) {
    const int sequence = row / write.batch.tokens;
    int64_t first = key_index(write.batch, write.pool, write.layer, sequence,
                              write.batch.start[sequence] + row % write.batch.tokens) -
                    sequence * pool.elements();
    for (const reference::Values* values : {&result.k, &result.v}) {
      const auto slot = values->begin() + row * width;
      pool.regions[sequence].push_back({first, width, {slot, slot + width}});
      first += kPageSlots * width;
    }
  }
}

PoolWrite pool_write_of(Batch batch, int heads, Pool pool, int rotary_dims, ValueMode values,
                        int padding = 0) {
  const std::span<const float> weight(given<float>(), 1);
  const Input kv = given_rows(Scalar::bf16, pool.slot_elements() + padding);
  return {.batch = batch,
          .pool = pool,
          .layer = heads % 2,
          .heads = heads,
          .q = given_rows(Scalar::bf16, heads * pool.head_dim + padding),
          .k = kv,
          .v = values == ValueMode::from_keys ? Input{} : kv,
          .q_head_stride = pool.head_dim,
          .values = values,
          .q_weight = weight,
          .k_weight = weight,
          .rotary_dims = rotary_dims};
}

PoolWrite with_bias(PoolWrite write) {
  write.bias = {given<float>(), size_t{1} * Head::inputs(write) * write.pool.head_dim};
  return write;
}

}  // namespace

// q, k and v are independent, and the tables are random, so that any mix-up shows everywhere.
void build(Problem& problem, PoolWrite& write) {
  Batch& batch = write.batch;
  batch.limit = std::min(batch.limit, batch.tokens + kLongestContext);
  Array& pool = add_pages(problem, batch, write.pool, write.layer, Role::output, 0);
  const int64_t dim = write.pool.head_dim;
  problem.input("q", write.q, int64_t{write.heads - 1} * write.q_head_stride + dim, batch.tokens);
  problem.input("k", write.k, write.pool.slot_elements(), batch.tokens);
  problem.input("v", write.v, write.pool.slot_elements(), batch.tokens);
  if (!write.q_weight.empty()) {
    add_span(problem, "q_weight", write.q_weight, dim, 1);
    add_span(problem, "k_weight", write.k_weight, dim, 1);
  }
  if (!write.bias.empty()) add_span(problem, "bias", write.bias, std::ssize(write.bias), 0);
  add_span(problem, "cos", write.cos, int64_t{batch.limit} * write.rotary_dims / 2, 0);
  add_span(problem, "sin", write.sin, int64_t{batch.limit} * write.rotary_dims / 2, 0);
  problem.scratch(write, Scalar::bf16);

  const reference::PoolWriteResult result = reference::result_of(write);
  const int64_t width = write.heads * dim;
  expect_rows(problem.each("q_out", write.q_out, Role::output, Scalar::bf16, batch.tokens * width),
              result.q, width, width);
  expect_slots(pool, write, result);
}

Cases pool_write_cases() {
  using enum ValueMode;
  PoolWrite llama = pool_write_of(batch_shape(17, 3, 50), 4, pool_shape(2, 64), 64, raw, 3);
  llama.q_weight = llama.k_weight = {};
  PoolWrite gated = pool_write_of(batch_shape(8, 1, 100), 3, pool_shape(1, 256), 64, raw);
  gated.q_head_stride *= 2;
  gated.q.stride *= 2;
  return {
      {"many sequences",
       pool_write_of(batch_shape(300, 1, 40), 1, pool_shape(1, 8), 8, normalized)},
      {"no norm, odd strides", llama},
      {"biases", with_bias(llama)},
      {"biases before norms",
       with_bias(pool_write_of(batch_shape(3, 2, 33), 3, pool_shape(3, 72), 18, from_keys))},
      {"gated queries, partly rotary", gated},
      {"a prompt", pool_write_of(batch_shape(3, 35, 70), 2, pool_shape(2, 128), 128, raw)},
      {"Gemma local",
       pool_write_of(batch_shape(3, 17, 60), 4, pool_shape(2, 256), 256, normalized, 8)},
      {"Gemma global",
       pool_write_of(batch_shape(17, 1, 60), 5, pool_shape(1, 512), 512, from_keys)},
      {"Gemma global, a prompt",
       pool_write_of(batch_shape(3, 18, 18), 2, pool_shape(2, 512), 512, from_keys)},
      {"ragged dims", pool_write_of(batch_shape(3, 2, 33), 3, pool_shape(3, 72), 18, from_keys, 1)},
      {"a ragged wide head",
       pool_write_of(batch_shape(3, 2, 33), 1, pool_shape(1, 272), 100, normalized)},
      {"no rotation", pool_write_of(batch_shape(3, 1, 16), 2, pool_shape(1, 32), 0, raw)},
  };
}

}  // namespace abba::checks
