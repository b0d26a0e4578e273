#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/common/activation.hpp"
#include "kernels/common/simd.hpp"
#include "kernels/experts/choice.hpp"

namespace abba::cpu {
namespace {

void choose(const Route& route, int row, const std::vector<float>& logits) {
  std::vector<int> ranked(logits.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::partial_sort(ranked.begin(), ranked.begin() + route.used, ranked.end(), [&](int a, int b) {
    return std::pair(logit_key(logits[a]), b) > std::pair(logit_key(logits[b]), a);
  });
  const auto power = [&](int expert) { return std::exp(logits[expert] - logits[ranked[0]]); };
  float total = 0;
  for (int i = 0; i < (route.among_chosen ? route.used : route.router.rows); ++i) {
    total += power(route.among_chosen ? ranked[i] : i);
  }
  for (int i = 0; i < route.used; ++i) {
    const float scale = route.scales != nullptr ? route.scales[ranked[i]] : 1;
    route.chosen[row * route.used + i] = ranked[i];
    route.shares[row * route.used + i] = power(ranked[i]) / total * scale;
  }
}

void route_rows(const Route& route, bool threaded) {
  check(route);
  const int width = route.router.cols;
  const int padded = round_up(width, 8);
  const Input router{route.router.data, scalar_of(route.router.encoding), width};
  std::vector<float> x(padded);
  std::vector<float> logits(route.router.rows);
  for (int row = 0; row < route.rows; ++row) {
    load_row(row_of(route.x, row), width, x.data());
    const float inverse = inverse_rms(dot(x.data(), x.data(), padded), width, route.eps);
    for (int i = 0; i < width; ++i) x[i] = x[i] * inverse * route.norm_weight[i];
    const auto logit_of = [&](Input weights, std::vector<float>& widened) {
      load_row(weights, width, widened.data());
      return dot(widened.data(), x.data(), padded);
    };
#pragma omp parallel if (threaded)
    {
      std::vector<float> widened(padded);
#pragma omp for schedule(static) nowait
      for (int expert = 0; expert < route.router.rows; ++expert) {
        logits[expert] = logit_of(row_of(router, expert), widened);
      }
    }
    choose(route, row, logits);
    if (route.shared_gate != nullptr) {
      std::vector<float> widened(padded);
      route.shared_share[row] = sigmoid(logit_of({route.shared_gate}, widened));
    }
  }
}

}  // namespace

void route_serial(const Route& route, Queue /*queue*/) { route_rows(route, false); }
void route_threaded(const Route& route, Queue /*queue*/) { route_rows(route, true); }

}  // namespace abba::cpu
