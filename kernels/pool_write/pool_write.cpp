#include "kernels/pool_write/pool_write.hpp"

#include "kernels/common/require.hpp"
#include "kernels/pool_write/heads.hpp"

namespace abba {
namespace {

void check_heads(Input view, int rows, int64_t width, std::string_view field) {
  check_rows(view, rows, width, field);
  require(view.type == Scalar::bf16, field, "is not bf16");
}

}  // namespace

int64_t scratch_elements(const PoolWrite& write) {
  return checked_product({write.batch.sequences, write.batch.tokens,
                          write.heads + int64_t{2} * write.pool.kv_heads, write.pool.head_dim},
                         "scratch");
}

void check(const PoolWrite& write) {
  check_paging(write.pool, write.layer, write.batch);
  const int dim = write.pool.head_dim;
  const int rows = write.batch.rows();
  require_within(write.heads, 1, 1 << 14, "heads");
  require_within(write.q_head_stride, dim, 1 << 16, "q_head_stride");
  check_heads(write.q, rows, int64_t{write.heads - 1} * write.q_head_stride + dim, "q");
  check_heads(write.k, rows, write.pool.slot_elements(), "k");
  if (write.values == ValueMode::from_keys) {
    require(write.v.data == nullptr, "v", "is given, though the values come from the keys");
  } else {
    check_heads(write.v, rows, write.pool.slot_elements(), "v");
  }
  require(write.q_out != nullptr, "q_out", "is null");

  const auto weights = write.q_weight.empty() && write.k_weight.empty() ? 0 : dim;
  require(std::ssize(write.q_weight) == weights, "q_weight", "is not head_dim long");
  require(std::ssize(write.k_weight) == weights, "k_weight", "is not head_dim long");
  require(write.bias.empty() || std::ssize(write.bias) == int64_t{Head::inputs(write)} * dim,
          "bias", "is not as long as a row of q, k and v");
  require(write.eps >= 0, "eps", "is negative or NaN");
  require_within(write.rotary_dims, 0, dim, "rotary_dims");
  require_multiple(write.rotary_dims, 2, "rotary_dims");
  const int64_t entries = int64_t{write.batch.limit} * (write.rotary_dims / 2);
  require(std::ssize(write.cos) >= entries, "cos", "ends before batch.limit");
  require(std::ssize(write.sin) >= entries, "sin", "ends before batch.limit");
}

}  // namespace abba
