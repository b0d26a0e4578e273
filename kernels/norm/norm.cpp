#include "kernels/norm/norm.hpp"

#include "kernels/common/require.hpp"
#include "kernels/formats/encoding.hpp"

namespace abba {

void check(const Norm& norm) {
  require_within(norm.width, 1, 1 << 30, "width");
  require(norm.eps >= 0, "eps", "is negative or NaN");
  check_rows(norm.x, norm.rows, norm.width, "x");
  check_rows(norm.y, norm.rows, norm.width, "y");
  if (norm.residual.data != nullptr) {
    check_rows(norm.residual, norm.rows, norm.width, "residual");
    check_rows(norm.sum, norm.rows, norm.width, "sum");
  } else {
    require(norm.sum.data == nullptr, "sum", "needs a residual");
    require(norm.branch_weight == nullptr, "branch_weight", "needs a residual");
    require(norm.sum_scale == 1, "sum_scale", "needs a residual");
  }
  if (norm.group_sums != nullptr) {
    require_multiple(norm.width, kAffineWeights, "width, with group_sums,");
  }
}

void check(const GatedNorm& norm) {
  require_within(norm.head_dim, 8, kMaxGatedDim, "head_dim");
  require_multiple(norm.head_dim, 8, "head_dim");
  require_within(norm.heads, 1, 1 << 14, "heads");
  require(norm.eps >= 0, "eps", "is negative or NaN");
  require(norm.weight != nullptr, "weight", "is null");
  const int width = norm.heads * norm.head_dim;
  check_rows(norm.y, norm.rows, width, "y");
  check_rows(norm.z, norm.rows, width, "z");
  check_rows(norm.out, norm.rows, width, "out");
  require(norm.out.stride == width, "out", "is not packed");
}

}  // namespace abba
