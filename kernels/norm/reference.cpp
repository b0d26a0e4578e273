#include "kernels/norm/reference.hpp"

#include "kernels/formats/encoding.hpp"

namespace abba::reference {

NormResult result_of(const Norm& norm) {
  NormResult result;
  for (int row = 0; row < norm.rows; ++row) {
    Values h = load(row_of(norm.x, row), norm.width);
    if (norm.residual.data != nullptr) {
      if (norm.branch_weight != nullptr) h = normalized(h, norm.eps, norm.branch_weight);
      const Values residual = load(row_of(norm.residual, row), norm.width);
      for (int i = 0; i < norm.width; ++i) {
        const Bounded total = (residual[i] + h[i]) * norm.sum_scale;
        result.sum.push_back(stored(norm.sum.type, total));
        h[i] = rounded(norm.sum.type, total);
      }
    }
    Values y = normalized(h, norm.eps, norm.weight);
    for (const Bounded& value : y) result.y.push_back(stored(norm.y.type, value));
    if (norm.group_sums == nullptr) continue;
    for (Bounded& value : y) value = rounded(norm.y.type, value);
    for (int i = 0; i < norm.width; i += kAffineWeights) {
      result.group_sums.push_back(sum(std::span(y).subspan(i, kAffineWeights)));
    }
  }
  return result;
}

Values gated_head(const Values& y, Input z, const float* weight, float eps) {
  Values out = normalized(y, eps, weight);
  const Values gate = load(z, std::ssize(y));
  for (size_t i = 0; i < out.size(); ++i) out[i] = out[i] * silu(gate[i]);
  return out;
}

Values result_of(const GatedNorm& norm) {
  Values out;
  for (int row = 0; row < norm.rows; ++row) {
    for (int64_t head = 0; head < norm.heads; ++head) {
      const Values y = load(offset(row_of(norm.y, row), head * norm.head_dim), norm.head_dim);
      const Input z = offset(row_of(norm.z, row), head * norm.head_dim);
      for (const Bounded& value : gated_head(y, z, norm.weight, norm.eps)) {
        out.push_back(stored(norm.out.type, value));
      }
    }
  }
  return out;
}

}  // namespace abba::reference
