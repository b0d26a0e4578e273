#include "kernels/experts/reference.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/experts/choice.hpp"
#include "kernels/gemv/reference.hpp"

namespace abba::reference {
namespace {

Bounded logit_of(Input weights, const Values& normed) {
  Values terms = load(weights, std::ssize(normed));
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = terms[i] * normed[i];
  return sum(terms);
}

// Equal values come from equal rows, or from an x of zeros, and are equal in a kernel too.
bool could_swap(Bounded higher, Bounded lower) {
  return higher.value != lower.value && higher.value - lower.value <= higher.error + lower.error;
}

// One output of one choice, stored as `type`.
Bounded product_of(const ExpertGemv& gemv, int choice, int output, int period, Scalar type) {
  const int64_t row = int64_t{gemv.chosen[choice]} * gemv.outputs() + output;
  Gemv one = gemv_of(gemv, choice, period > 0 ? row % period : row, 1);
  if (one.gate != nullptr) one.gate += output;
  one.y.type = type;
  return result_of(one).front();
}

Bounded sum_of(const ExpertGemv& gemv, int row, int output, int period) {
  Bounded total;
  for (int choice = row * gemv.used; choice < (row + 1) * gemv.used; ++choice) {
    total = total + gemv.shares[choice] * product_of(gemv, choice, output, period, Scalar::f32);
  }
  if (gemv.shared.data != nullptr) {
    total = total + gemv.shared_share[row] * load(offset(row_of(gemv.shared, row), output), 1)[0];
  }
  return stored(gemv.y.type, total);
}

}  // namespace

Routed result_of(const Route& route, int row) {
  const Matrix& router = route.router;
  const Values normed =
      normalized(load(row_of(route.x, row), router.cols), route.eps, route.norm_weight);
  Values logits(router.rows);
  for (int expert = 0; expert < router.rows; ++expert) {
    logits[expert] = logit_of(
        row_of(Input{router.data, scalar_of(router.encoding), router.cols}, expert), normed);
  }
  std::vector<int> ranked(router.rows);
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, [&](int a, int b) { return logits[a].value > logits[b].value; });

  Values powers(route.among_chosen ? route.used : router.rows);
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = exp(logits[ranked[i]] - logits[ranked[0]]);
  const Bounded total = sum(powers);
  Routed routed;
  for (int i = 0; i < route.used; ++i) {
    const double scale = route.scales != nullptr ? route.scales[ranked[i]] : 1;
    routed.chosen.emplace_back(ranked[i]);
    routed.shares.push_back(powers[i] * inverse_root(total * total) * scale);
    for (int lower = i + 1; lower < router.rows; ++lower) {
      if (could_swap(logits[ranked[i]], logits[ranked[lower]])) routed.certain = false;
    }
  }
  if (route.shared_gate != nullptr) {
    routed.shared_share = sigmoid(logit_of({route.shared_gate}, normed));
  }
  return routed;
}

Values result_of(const ExpertGemv& gemv, int period) {
  const int outputs = period > 0 ? std::min(period, gemv.outputs()) : gemv.outputs();
  Values y;
  for (int row = 0; row < (gemv.summed() ? gemv.rows : gemv.choices()); ++row) {
    for (int output = 0; output < outputs; ++output) {
      y.push_back(gemv.summed() ? sum_of(gemv, row, output, period)
                                : product_of(gemv, row, output, period, gemv.y.type));
    }
  }
  return y;
}

}  // namespace abba::reference
