#pragma once

// y = W x for each row of x, with fp32 sums. The two-matrix form is y = f(W x) * (U x), in one pass
// over x. Where W and U differ in encoding, W x is worked out first and given as `gate`. y is
// rounded once.

#include <span>

#include "kernels/common/views.hpp"
#include "kernels/formats/matrix.hpp"

namespace abba {

enum class Epilogue : uint8_t {
  none,
  soft_cap,   // cap * tanh(W x / cap)
  silu_gate,  // silu(W x) * (U x)
  gelu_gate,  // gelu_tanh(W x) * (U x)
};

struct Gemv {
  Matrix weights;  // of any encoding that is_computable()
  Matrix up;       // U, of the same shape, encoding and order; the two-matrix form only
  Input x;         // of the scales' type for quantized weights, and of any type for dense ones
  // Optional, affine weights only: [rows][cols / 64], the sum of each 64 values of x.
  const float* group_sums = nullptr;
  Output y;
  int rows = 0;
  Epilogue epilogue = Epilogue::none;
  float cap = 0;
  // Optional, with a gating epilogue: [rows][weights.rows]. Then y = f(gate) * (weights x).
  const float* gate = nullptr;
  // Optional: scratch_elements() of them. Without it, many rows are no faster than a few at a time.
  std::span<float> scratch = {};

  // Whether the epilogue is a product of two projections.
  [[nodiscard]] ABBA_PORTABLE bool multiplies() const {
    return epilogue == Epilogue::silu_gate || epilogue == Epilogue::gelu_gate;
  }
  // Whether this is the two-matrix form.
  [[nodiscard]] ABBA_PORTABLE bool gated() const { return multiplies() && gate == nullptr; }
};

int64_t scratch_elements(const Gemv& gemv);

// Also refuses weights that are not in `order`.
void check(const Gemv& gemv, Order order);

// The widest x that the full and small-k ternary kernels stage whole.
inline constexpr int kFullStaging = 17408;
inline constexpr int kSmallStaging = 5120;

namespace cpu {

// Canonical PQ2_0. Rows go through `window` values of x at a time, which does not change the bits.
void ternary_staged(const Gemv& gemv, Queue queue, int window);

// PQ2_0 in panels, `panels` (2 or 4) of them at a time; the same bits. Only on x86-64, and it needs
// AVX-512.
void ternary_lookup(const Gemv& gemv, Queue queue, int panels);

// The same on AVX2, in another numerics class. A row of x that is not finite gets NaN. A block's
// scale is not read where its x is all zeros, so a NaN there goes unseen.
void ternary_digits(const Gemv& gemv, Queue queue, int panels);

// Canonical weights but for PQ2_0, `strip` (2 or 4) rows of them at a time; the same bits.
void gemv_strips(const Gemv& gemv, Queue queue, int strip);

}  // namespace cpu

namespace cuda {

// Canonical PQ2_0 on the scalar cores, with the same bits whatever the window.
void ternary_staged(const Gemv& gemv, Queue queue, int window);
void ternary_pipelined(const Gemv& gemv, Queue queue, int window);

// Tiled weights on the tensor cores, `tiles` 16-row tiles a block, all with the
// same bits. `direct` takes 1, 2 or 4 tiles; `bulk` takes 1 or 2, and needs sm_90. The two-matrix
// form needs an even number. `ring` is `bulk` with one output tile, and with shared memory for only
// `rounds` chunks a warp.
void tiled_direct(const Gemv& gemv, Queue queue, int tiles);
void tiled_bulk(const Gemv& gemv, Queue queue, int tiles);
void tiled_ring(const Gemv& gemv, Queue queue, int rounds);
int64_t tiled_direct_shared_bytes(const Gemv& gemv, int tiles);
int64_t tiled_bulk_shared_bytes(const Gemv& gemv, int tiles);
int64_t tiled_ring_shared_bytes(const Gemv& gemv, int rounds);

// The same bits for PQ2_0, with 8 rows of x held in registers, and `stages` (2 or 4) of each warp's
// weights on their way.
void tiled_resident(const Gemv& gemv, Queue queue, int stages);
int64_t tiled_resident_shared_bytes(const Gemv& gemv, int multiprocessors, int stages);

// Canonical weights but for PQ2_0 on the scalar cores, `strip` (2 or 4) rows a warp.
void gemv_strips(const Gemv& gemv, Queue queue, int strip);

// Canonical f16 or bf16 weights on the tensor cores, with x of the same type. `warps` (up to 16)
// share a tile, and do not change the bits.
void dense_tensor(const Gemv& gemv, Queue queue, int warps);
// The same with 16 warps, and its last blocks prefetch `megabytes` of `queue.next`. It needs sm_90.
void dense_tensor_ahead(const Gemv& gemv, Queue queue, int megabytes);
int64_t dense_tensor_shared_bytes(const Gemv& gemv, int warps);

}  // namespace cuda
}  // namespace abba
