#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/common/require.hpp"
#include "kernels/formats/encoding.hpp"
#include "kernels/norm/gated_head.hpp"
#include "kernels/norm/norm.hpp"

namespace abba::cpu {
namespace {

constexpr int kMaxLeaves = 1024;

struct Tree {
  int kept;
  bool folded;
};

// Value i joins leaf i mod (kept * kFold), and then the leaves are halved. Leaves that the first
// halvings join are summed in registers. `values` is padded with zeros to a whole number of
// vectors.
template <int kFold>
float sum_of_squares(const std::vector<float>& values, int kept) {
  float tree[kMaxLeaves];
  for (int first = 0; first < kept; first += kLanes) {
    Vector leaves[kFold];
    for (int fold = 0; fold < kFold; ++fold) {
      leaves[fold] = zeros();
      for (int i = first + fold * kept; i < std::ssize(values); i += kFold * kept) {
        leaves[fold] = hn::MulAdd(load(&values[i]), load(&values[i]), leaves[fold]);
      }
    }
    for (int half = kFold / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) leaves[i] = hn::Add(leaves[i], leaves[half + i]);
    }
    store(leaves[0], tree + first);
  }
  for (int half = kept / 2; half >= kLanes; half /= 2) {
    for (int i = 0; i < half; i += kLanes) {
      store(hn::Add(load(tree + i), load(tree + half + i)), tree + i);
    }
  }
  return total(load(tree));
}

void normalize(std::vector<float>& values, const float* weight, const Norm& norm, Tree tree) {
  const float squares =
      tree.folded ? sum_of_squares<4>(values, tree.kept) : sum_of_squares<1>(values, tree.kept);
  const float inverse = inverse_rms(squares, norm.width, norm.eps);
  for (int i = 0; i < norm.width; ++i) {
    values[i] = values[i] * inverse * (weight != nullptr ? weight[i] : 1);
  }
}

// Stores a row, and leaves in `values` what was stored.
void store_rounded(std::vector<float>& values, int width, Output row) {
  store_row(values.data(), width, row);
  load_row(row, width, values.data());
}

void norm_row(const Norm& norm, int row, Tree tree) {
  std::vector<float> values(round_up(norm.width, kLanes));
  load_row(row_of(norm.x, row), norm.width, values.data());
  if (norm.residual.data != nullptr) {
    if (norm.branch_weight != nullptr) normalize(values, norm.branch_weight, norm, tree);
    std::vector<float> residual(norm.width);
    load_row(row_of(norm.residual, row), norm.width, residual.data());
    for (int i = 0; i < norm.width; ++i) values[i] = (residual[i] + values[i]) * norm.sum_scale;
    store_rounded(values, norm.width, row_of(norm.sum, row));
  }
  normalize(values, norm.weight, norm, tree);
  store_rounded(values, norm.width, row_of(norm.y, row));
  if (norm.group_sums == nullptr) return;
  const int64_t groups = norm.width / kAffineWeights;
  for (int64_t group = 0; group < groups; ++group) {
    const float* first = &values[group * kAffineWeights];
    norm.group_sums[row * groups + group] = std::accumulate(first, first + kAffineWeights, 0.0F);
  }
}

void norm_rows(const Norm& norm, Tree tree) {
  check(norm);
#pragma omp parallel for schedule(static) if (norm.rows > 1)
  for (int row = 0; row < norm.rows; ++row) norm_row(norm, row, tree);
}

void gated_norm(const GatedNorm& norm, bool threaded) {
  check(norm);
#pragma omp parallel for collapse(2) schedule(static) if (threaded)
  for (int row = 0; row < norm.rows; ++row) {
    for (int head = 0; head < norm.heads; ++head) {
      const int first = head * norm.head_dim;
      float y[kMaxGatedDim];
      load_row(offset(row_of(norm.y, row), first), norm.head_dim, y);
      gate_head(y, offset(row_of(norm.z, row), first), norm.weight, norm.head_dim, norm.eps,
                offset(row_of(norm.out, row), first));
    }
  }
}

}  // namespace

void norm_tree(const Norm& norm, Queue /*queue*/, int leaves) {
  require(leaves == 256 || leaves == kMaxLeaves, "leaves", "is neither 256 nor 1,024");
  norm_rows(norm, {leaves, false});
}

void norm_folded_tree(const Norm& norm, Queue /*queue*/) { norm_rows(norm, {256, true}); }

void gated_norm_serial(const GatedNorm& norm, Queue /*queue*/) { gated_norm(norm, false); }
void gated_norm_threaded(const GatedNorm& norm, Queue /*queue*/) { gated_norm(norm, true); }

}  // namespace abba::cpu
