#include "kernels/pool_write/reference.hpp"

namespace abba::reference {
namespace {

// `index` counts the heads of q, k and v in turn.
Values biased_head(const PoolWrite& write, Input source, int64_t index) {
  const int dim = write.pool.head_dim;
  Values head = load(source, dim);
  for (int i = 0; i < dim && !write.bias.empty(); ++i) {
    head[i] = rounded(Scalar::bf16, head[i] + Bounded(write.bias[index * dim + i]));
  }
  return head;
}

void append_rotated(Values& out, const PoolWrite& write, Values n, std::span<const float> weight,
                    int64_t position) {
  if (!weight.empty()) {
    n = normalized(n, write.eps, weight.data());
    for (Bounded& value : n) value = rounded(Scalar::bf16, value);
  }
  const int half = write.rotary_dims / 2;
  for (int i = 0; i < half; ++i) {
    const Bounded c = write.cos[position * half + i];
    const Bounded s = write.sin[position * half + i];
    const Bounded low = n[i];
    const Bounded high = n[i + half];
    n[i] = low * c - high * s;
    n[i + half] = low * s + high * c;
  }
  for (const Bounded& value : n) out.push_back(stored(Scalar::bf16, value));
}

}  // namespace

PoolWriteResult result_of(const PoolWrite& write) {
  const int64_t dim = write.pool.head_dim;
  PoolWriteResult result;
  for (int row = 0; row < write.batch.rows(); ++row) {
    const int position = write.batch.position(row);
    for (int64_t head = 0; head < write.heads; ++head) {
      const Values q =
          biased_head(write, offset(row_of(write.q, row), head * write.q_head_stride), head);
      append_rotated(result.q, write, q, write.q_weight, position);
    }
    for (int64_t head = 0; head < write.pool.kv_heads; ++head) {
      const int64_t key = write.heads + head;
      const Values k = biased_head(write, offset(row_of(write.k, row), head * dim), key);
      append_rotated(result.k, write, k, write.k_weight, position);
      Values v = write.values == ValueMode::from_keys
                     ? k
                     : biased_head(write, offset(row_of(write.v, row), head * dim),
                                   key + write.pool.kv_heads);
      if (write.values != ValueMode::raw) {
        v = normalized(v, write.eps);
        for (Bounded& value : v) value = stored(Scalar::bf16, value);
      }
      result.v.insert(result.v.end(), v.begin(), v.end());
    }
  }
  return result;
}

}  // namespace abba::reference
