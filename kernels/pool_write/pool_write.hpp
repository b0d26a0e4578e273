#pragma once

// QK-norm, RoPE and the KV write. For Q and K, n = bf16(N(x) w), or x itself without weights; then,
// with R rotary dims and i < R/2, out[i] = n[i] c - n[i + R/2] s and out[i + R/2] = n[i] s +
// n[i + R/2] c. Q goes to `q_out`; K and V go into the pool.
//
// With a bias, each input first becomes bf16(x + bias).
//
// A position or a page out of range throws on the CPU, and traps on CUDA.

#include <span>

#include "kernels/common/paging.hpp"
#include "kernels/common/views.hpp"

namespace abba {

enum class ValueMode : uint8_t {
  raw,         // Qwen and Llama
  normalized,  // Gemma local: V = N(v)
  from_keys,   // Gemma global: no v input; V = N(raw K)
};

struct PoolWrite {
  Batch batch;
  Pool pool;
  int layer = 0;
  int heads = 0;
  Input q, k, v;          // bf16, [row][head][dim]
  int q_head_stride = 0;  // head_dim, or more where a gate follows each query
  ValueMode values = ValueMode::raw;
  std::span<const float> q_weight, k_weight;  // [head_dim] each, or both empty
  float eps = 1e-6F;
  int rotary_dims = 0;
  std::span<const float> cos, sin;   // [position][rotary_dims / 2]
  uint16_t* q_out = nullptr;         // bf16, packed
  std::span<uint16_t> scratch;       // scratch_elements() of them; `split` alone uses it
  std::span<const float> bias = {};  // of q, k and any v in turn, [head][dim]; or empty
};

void check(const PoolWrite& write);
int64_t scratch_elements(const PoolWrite& write);

// `split` normalizes, rotates and scatters in three passes, with the bits of `fused`.
namespace cpu {

void pool_write_fused(const PoolWrite& write, Queue queue);
void pool_write_split(const PoolWrite& write, Queue queue);

}  // namespace cpu

namespace cuda {

void pool_write_fused(const PoolWrite& write, Queue queue);
void pool_write_split(const PoolWrite& write, Queue queue);
// With those bits too, for many rows.
void pool_write_by_warp(const PoolWrite& write, Queue queue);

}  // namespace cuda
}  // namespace abba
