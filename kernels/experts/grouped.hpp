#pragma once

// The experts' GEMVs of many rows as one GEMM (gemm/gemm.hpp), with the bits of those on tensor
// cores. The choices are sorted into tiles of one expert each, so each expert is read about once.

#include <algorithm>

#include "kernels/experts/experts.hpp"
#include "kernels/gemm/gemm.hpp"

namespace abba {

// Where things are in the scratch, in its elements. The packed x comes first.
struct GroupedScratch {
  int tiles;  // at most: each expert's last may be part full
  int64_t used_tiles;
  int64_t experts;   // of each tile
  int64_t choices;   // [tile][row]
  int64_t products;  // of the summed form: [choice][output]
  int64_t end;

  GroupedScratch(const ExpertGemv& gemv, int tile_rows)
      : tiles(std::min(gemv.choices(), gemv.choices() / tile_rows + gemv.experts)),
        used_tiles(gemm::packed_floats(tiles, tile_rows, gemv.weights.cols)),
        experts(used_tiles + 1),
        choices(experts + tiles),
        products(round_up<int64_t>(choices + int64_t{tiles} * tile_rows, 8)),
        end(products + (gemv.summed() ? int64_t{gemv.choices()} * gemv.outputs() : 0)) {}
};

inline bool can_group(const ExpertGemv& gemv) {
  return gemv.rows >= gemm::kFewestRows && std::ssize(gemv.scratch) >= scratch_elements(gemv) &&
         gemm::can_copy(gemv.weights) && gemm::can_copy(gemv.up);
}

namespace cuda {

// 16-bit weights with x of their type, in the bits of dense_tensor(). `warps` do not change them.
void expert_dense(const ExpertGemv& gemv, Queue queue, int warps);

// Those, or tiled weights whose rows for each expert are a multiple of 16. `multiply` is either
// GEMM.
void expert_gemm(const ExpertGemv& gemv, Queue queue,
                 void (*multiply)(const gemm::Job&, Queue, gemm::Tiling), gemm::Tiling tiling);

}  // namespace cuda
}  // namespace abba
