#include "kernels/attention/attention.hpp"

#include <algorithm>

#include "kernels/common/require.hpp"

namespace abba {

int64_t scratch_elements(const Attention& attention) {
  const int64_t rows = int64_t{attention.batch.sequences} * attention.batch.tokens;
  return checked_product({std::min<int64_t>(rows, kMaxScratchRows), attention.heads, kMaxSplits,
                          int64_t{run_elements(attention)}},
                         "scratch");
}

void check(const Attention& attention) {
  check_paging(attention.pool, attention.layer, attention.batch);
  const int64_t dim = attention.pool.head_dim;
  const int rows = attention.batch.rows();
  require_within(attention.heads, 1, 1 << 14, "heads");
  require_multiple(attention.heads, attention.pool.kv_heads, "heads");
  require(attention.window >= 0, "window", "is negative");
  require(attention.q != nullptr, "q", "is null");
  check_rows(attention.out, rows, attention.heads * dim, "out");
  if (attention.gate.data == nullptr) return;
  require_within(attention.gate_head_stride, dim, 1 << 16, "gate_head_stride");
  check_rows(attention.gate, rows, int64_t{attention.heads - 1} * attention.gate_head_stride + dim,
             "gate");
}

}  // namespace abba
