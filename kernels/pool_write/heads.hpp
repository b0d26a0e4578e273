#pragma once

// A row's heads as one list: the queries, the keys, then the values. Both back ends take from here
// where each comes from, what happens to it, and where it goes.

#include <cmath>

#include "kernels/common/require.hpp"
#include "kernels/pool_write/pool_write.hpp"

namespace abba {

struct Head {
  const PoolWrite& write;
  int row;
  int index;

  ABBA_PORTABLE static int count(const PoolWrite& write) {
    return write.heads + 2 * write.pool.kv_heads;
  }
  ABBA_PORTABLE static int rotated(const PoolWrite& write) {
    return write.heads + write.pool.kv_heads;
  }
  // Those with an input of their own.
  ABBA_PORTABLE static int inputs(const PoolWrite& write) {
    return write.values == ValueMode::from_keys ? rotated(write) : count(write);
  }

  [[nodiscard]] ABBA_PORTABLE bool is_query() const { return index < write.heads; }
  [[nodiscard]] ABBA_PORTABLE bool is_value() const { return index >= rotated(write); }
  [[nodiscard]] ABBA_PORTABLE int kv_head() const {
    return (index - write.heads) % write.pool.kv_heads;
  }
  // A key that is its own value makes both in one pass.
  [[nodiscard]] ABBA_PORTABLE bool makes_value() const {
    return write.values == ValueMode::from_keys && !is_query();
  }
  [[nodiscard]] ABBA_PORTABLE Head value() const {
    return {write, row, index + write.pool.kv_heads};
  }

  [[nodiscard]] ABBA_PORTABLE Input source() const {
    if (is_query()) return offset(row_of(write.q, row), int64_t{index} * write.q_head_stride);
    return offset(row_of(is_value() ? write.v : write.k, row),
                  int64_t{kv_head()} * write.pool.head_dim);
  }
  // Null where there is none.
  [[nodiscard]] ABBA_PORTABLE const float* bias() const {
    return write.bias.empty() ? nullptr : write.bias.data() + int64_t{index} * write.pool.head_dim;
  }
  [[nodiscard]] ABBA_PORTABLE bool normalized() const {
    return is_value() ? write.values != ValueMode::raw : !write.q_weight.empty();
  }
  // Null where the norm has none.
  [[nodiscard]] ABBA_PORTABLE const float* weight() const {
    if (is_value() || write.q_weight.empty()) return nullptr;
    return is_query() ? write.q_weight.data() : write.k_weight.data();
  }

  struct Angle {
    float cos, sin;
  };
  [[nodiscard]] ABBA_PORTABLE bool turns(int i) const {
    return !is_value() && i < write.rotary_dims;
  }
  // Of a dim that turns.
  [[nodiscard]] ABBA_PORTABLE Angle angle(int i, int position) const {
    const int half = write.rotary_dims / 2;
    const int64_t entry = int64_t{position} * half + (i < half ? i : i - half);
    return {write.cos.data()[entry], write.sin.data()[entry]};
  }
  [[nodiscard]] ABBA_PORTABLE float turn(const float* n, int i, Angle by) const {
    const int half = write.rotary_dims / 2;
    const float partner = i < half ? -n[i + half] : n[i - half];
    return fmaf(n[i], by.cos, partner * by.sin);
  }
  // Dim `i` of the rotated head, from the values `n` before rotation.
  [[nodiscard]] ABBA_PORTABLE float rotate(const float* n, int i, int position) const {
    return turns(i) ? turn(n, i, angle(i, position)) : n[i];
  }

  [[nodiscard]] ABBA_PORTABLE uint16_t* scratch() const {
    return write.scratch.data() + (int64_t{row} * count(write) + index) * write.pool.head_dim;
  }
  [[nodiscard]] ABBA_PORTABLE uint16_t* destination(int position) const {
    return destination(position, write.batch.pages_of(row)[position / kPageSlots]);
  }
  [[nodiscard]] ABBA_PORTABLE uint16_t* destination(int position, int page) const {
    if (is_query()) return write.q_out + (int64_t{row} * write.heads + index) * write.pool.head_dim;
    return write.pool.key(page, write.layer, position, kv_head()) +
           (is_value() ? write.pool.value_offset() : 0);
  }
};

inline void check_split(const PoolWrite& write) {
  check(write);
  require(std::ssize(write.scratch) >= scratch_elements(write), "scratch", "is too small");
}

}  // namespace abba
