#include <algorithm>

#include "kernels/common/activation.hpp"
#include "kernels/common/simd.hpp"
#include "kernels/pool_write/heads.hpp"

namespace abba::cpu {
namespace {

template <class Visit>
void for_each_head(const PoolWrite& write, int heads, const Visit& visit) {
  const int rows = write.batch.rows();
  const bool threaded = int64_t{rows} * heads * write.pool.head_dim > kParallelWork / 8;
#pragma omp parallel for collapse(2) schedule(static) if (threaded)
  for (int row = 0; row < rows; ++row) {
    for (int index = 0; index < heads; ++index) {
      visit(Head{write, row, index}, write.batch.position(row));
    }
  }
}

// Leaves the head in `n`, rounded to bf16; and in `value` the value that a key makes, if it does.
void normalize(const Head& head, float* n, uint16_t* value) {
  const int dim = head.write.pool.head_dim;
  load_row(head.source(), dim, n);
  uint16_t rounded[kMaxHeadDim];
  if (const float* bias = head.bias()) {
    for (int i = 0; i < dim; ++i) rounded[i] = bf16_bits_of(n[i] + bias[i]);
    load_row({rounded, Scalar::bf16}, dim, n);
  }
  const float inverse = inverse_rms(dot(n, n, dim), dim, head.write.eps);
  float scaled[kMaxHeadDim];
  for (int i = 0; i < dim; ++i) scaled[i] = n[i] * inverse;
  if (value != nullptr) store_row(scaled, dim, {value, Scalar::bf16});
  if (!head.normalized()) return;
  const float* weight = head.weight();
  for (int i = 0; i < dim; ++i) {
    rounded[i] = bf16_bits_of(scaled[i] * (weight != nullptr ? weight[i] : 1));
  }
  load_row({rounded, Scalar::bf16}, dim, n);
}

void store_rotated(const Head& head, const float* n, int position, uint16_t* to) {
  const int dim = head.write.pool.head_dim;
  for (int i = 0; i < dim; ++i) to[i] = bf16_bits_of(head.rotate(n, i, position));
}

void check_pages(const PoolWrite& write) {
  for (int row = 0; row < write.batch.rows(); ++row) {
    check_row_pages(write.pool, write.batch, row, write.batch.position(row));
  }
}

}  // namespace

void pool_write_fused(const PoolWrite& write, Queue /*queue*/) {
  check(write);
  check_pages(write);
  for_each_head(write, Head::inputs(write), [](const Head& head, int position) {
    float n[kMaxHeadDim];
    normalize(head, n, head.makes_value() ? head.value().destination(position) : nullptr);
    store_rotated(head, n, position, head.destination(position));
  });
}

void pool_write_split(const PoolWrite& write, Queue /*queue*/) {
  check_split(write);
  check_pages(write);
  const int dim = write.pool.head_dim;
  for_each_head(write, Head::inputs(write), [&](const Head& head, int /*position*/) {
    float n[kMaxHeadDim];
    normalize(head, n, head.makes_value() ? head.value().scratch() : nullptr);
    store_row(n, dim, {head.scratch(), Scalar::bf16});
  });
  for_each_head(write, Head::rotated(write), [&](const Head& head, int position) {
    float n[kMaxHeadDim];
    load_row({head.scratch(), Scalar::bf16}, dim, n);
    store_rotated(head, n, position, head.scratch());
  });
  for_each_head(write, Head::count(write), [&](const Head& head, int position) {
    std::copy_n(head.scratch(), dim, head.destination(position));
  });
}

}  // namespace abba::cpu
