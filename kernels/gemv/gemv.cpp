#include "kernels/gemv/gemv.hpp"

#include "kernels/common/require.hpp"
#include "kernels/gemm/gemm.hpp"

namespace abba {

int64_t scratch_elements(const Gemv& gemv) {
  return gemv.rows < gemm::kFewestRows ? 0
                                       : gemm::packed_floats(ceil_div(gemv.rows, gemm::kTileRows),
                                                             gemm::kTileRows, gemv.weights.cols);
}

void check(const Gemv& gemv, Order order) {
  const Matrix& weights = gemv.weights;
  check(weights);
  require(weights.order == order, "weights.order", "is not the order that this variant reads");
  require(is_computable(weights.encoding), "weights.encoding", "has no GEMV");
  if (gemv.gated()) {
    check(gemv.up);
    require(gemv.up.encoding == weights.encoding && gemv.up.order == order &&
                gemv.up.rows == weights.rows && gemv.up.cols == weights.cols,
            "up", "differs from the weights in encoding, order or shape");
  }
  require(gemv.gate == nullptr || gemv.multiplies(), "gate", "needs a gating epilogue");
  check_rows(gemv.x, gemv.rows, weights.cols, "x");
  check_rows(gemv.y, gemv.rows, weights.rows, "y");
  require(is_dense(weights.encoding) || gemv.x.type == scalar_of(weights.encoding), "x.type",
          "is not the type of the weights' scales");
  require(gemv.group_sums == nullptr || sum_group_of(weights.encoding) > 0, "group_sums",
          "are only for affine weights");
  require(gemv.epilogue != Epilogue::soft_cap || gemv.cap > 0, "cap", "is not positive");
}

}  // namespace abba
