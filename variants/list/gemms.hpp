#pragma once

// The GEMM variants: each is a GEMM from some number of rows on, and below it the GEMV whose bits
// it has. These are inline for the reason that conditions.hpp gives.

#include "kernels/experts/grouped.hpp"
#include "variants/list/conditions.hpp"

#ifdef ABBA_HAS_CUDA

namespace abba::cuda {

using Gemm = void (*)(const gemm::Job&, Queue, gemm::Tiling);

// One launch of a GEMV takes up to 16 rows without reading its weights again.
inline constexpr int kGemmRows = 17;

constexpr gemm::Tiling short_tiles(int weight_rows) {
  return {.weight_rows = weight_rows, .tile_rows = gemm::kShortTileRows};
}

// The GEMV's tiles a block. Two of a long row would not fit every card's shared memory.
inline int tiles_for_few_rows(const Gemv& gemv) {
  return gemv.gated() || gemv.weights.cols <= 12288 ? 2 : 1;
}

inline bool few_rows_fit(const Gemv& gemv, const Capabilities& device) {
  return direct_fits(gemv, device, tiles_for_few_rows(gemv));
}

template <Order kOrder>
void gemm_or_gemv(const Gemv& gemv, Queue queue, Gemm multiply, gemm::Tiling tiling,
                  int from = kGemmRows) {
  if (gemv.rows >= from && gemm::takes(gemv)) {
    check(gemv, kOrder);
    multiply(gemm::job_of(gemv, tiling.tile_rows), queue, tiling);
  } else if constexpr (kOrder == Order::tiles) {
    tiled_direct(gemv, queue, tiles_for_few_rows(gemv));
  } else {
    dense_tensor(gemv, queue, 8);
  }
}

inline void tiles_wgmma(const Gemv& gemv, Queue queue, int weight_rows) {
  gemm_or_gemv<Order::tiles>(gemv, queue, wgmma_gemm, {weight_rows});
}
inline void tiles_wgmma_from(const Gemv& gemv, Queue queue, int rows) {
  gemm_or_gemv<Order::tiles>(gemv, queue, wgmma_gemm, {}, rows);
}
inline void tiles_mma(const Gemv& gemv, Queue queue, int weight_rows) {
  gemm_or_gemv<Order::tiles>(gemv, queue, mma_gemm, {weight_rows});
}

inline void tiles_mma_short(const Gemv& gemv, Queue queue, int weight_rows) {
  gemm_or_gemv<Order::tiles>(gemv, queue, mma_gemm, short_tiles(weight_rows), gemm::kFewestRows);
}

inline void dense_wgmma(const Gemv& gemv, Queue queue, int weight_rows) {
  gemm_or_gemv<Order::canonical>(gemv, queue, wgmma_gemm, {weight_rows});
}
inline void dense_wgmma_from(const Gemv& gemv, Queue queue, int rows) {
  gemm_or_gemv<Order::canonical>(gemv, queue, wgmma_gemm, {}, rows);
}
inline void dense_wgmma_wide(const Gemv& gemv, Queue queue, int stages) {
  gemm_or_gemv<Order::canonical>(gemv, queue, wgmma_gemm, {128, 3, stages});
}
// Blocks are square.
inline void dense_mma_square(const Gemv& gemv, Queue queue, int rows) {
  gemm_or_gemv<Order::canonical>(gemv, queue, mma_gemm, {rows, rows / gemm::kTileRows});
}

template <Order kOrder = Order::tiles>
void grouped_or_gemv(const ExpertGemv& gemv, Queue queue, Gemm multiply, gemm::Tiling tiling) {
  if (gemv.rows >= kGemmRows && can_group(gemv)) {
    expert_gemm(gemv, queue, multiply, tiling);
  } else if constexpr (kOrder == Order::tiles) {
    expert_tiles_direct(gemv, queue, 8);
  } else {
    expert_dense(gemv, queue, 8);
  }
}
inline void dense_experts_wgmma(const ExpertGemv& gemv, Queue queue, int weight_rows) {
  grouped_or_gemv<Order::canonical>(gemv, queue, wgmma_gemm, {weight_rows});
}
inline void dense_experts_mma(const ExpertGemv& gemv, Queue queue, int weight_rows) {
  grouped_or_gemv<Order::canonical>(gemv, queue, mma_gemm, {weight_rows});
}
inline void experts_wgmma(const ExpertGemv& gemv, Queue queue, int weight_rows) {
  grouped_or_gemv(gemv, queue, wgmma_gemm, {weight_rows});
}
inline void experts_mma(const ExpertGemv& gemv, Queue queue, int weight_rows) {
  grouped_or_gemv(gemv, queue, mma_gemm, {weight_rows});
}
inline void experts_mma_short(const ExpertGemv& gemv, Queue queue, int weight_rows) {
  grouped_or_gemv(gemv, queue, mma_gemm, short_tiles(weight_rows));
}

inline bool gemm_fits(const Gemv& gemv, const Capabilities& device, gemm::Tiling tiling) {
  return gemm_shared_bytes(gemv.weights.encoding, tiling) <= device.shared_bytes;
}

inline bool gemm_fits(const ExpertGemv& gemv, const Capabilities& device, gemm::Tiling tiling) {
  return gemm_fits(Gemv{gemv.weights}, device, tiling) && expert_tiles_fit(gemv, device, false);
}

}  // namespace abba::cuda

#endif
