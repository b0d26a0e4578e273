#include "tuner/measure/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace abba::tuner {
namespace {

// The precision of the normal prior on mean / deviation. A wide prior suits changes of several
// deviations, and gives a finite 99% interval from the third replicate on.
constexpr double kPriorPrecision = 0.02;

// How many standard errors of good luck a challenger is granted before it is dropped.
constexpr double kOptimismInStandardErrors = 1.3;

}  // namespace

double Summary::standard_error() const { return deviation / std::sqrt(static_cast<double>(count)); }

Summary summarize(std::span<const double> values) {
  if (values.empty()) return {};
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {std::ssize(values), mean, count > 1 ? std::sqrt(squares / (count - 1)) : 0};
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return std::midpoint(values.at((values.size() - 1) / 2), values.at(values.size() / 2));
}

double paired_log_speedup(std::span<const double> seconds_a, std::span<const double> seconds_b) {
  std::vector<double> ratios(seconds_a.size());
  std::transform(seconds_a.begin(), seconds_a.end(), seconds_b.begin(), ratios.begin(),
                 [](double a, double b) { return std::log(a) - std::log(b); });
  return median(std::move(ratios));
}

// With S the sum and V the sum of squares of n values less the true mean, and c the prior's
// precision, sqrt(c / (n + c)) * (1 - S^2 / ((n + c) V))^(-n/2) is the scale-free mixture
// likelihood ratio, which ever passes 1 / alpha with probability at most alpha (Ville's
// inequality). This solves that bound for the mean.
double half_width(int64_t count, double deviation, double alpha) {
  constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  if (count < 2) return kUnbounded;
  const auto n = static_cast<double>(count);
  const double weight = n + kPriorPrecision;
  const double root = std::pow(alpha * alpha * kPriorPrecision / weight, 1 / n);
  const double room = root * weight - kPriorPrecision;
  if (room <= 0) return kUnbounded;
  return deviation * std::sqrt((n - 1) / n * (1 - root) * weight / room);
}

Speedup speedup_of(const Summary& summary, double alpha) {
  const double half = half_width(summary.count, summary.deviation, alpha);
  return {std::exp(summary.mean), std::exp(summary.mean - half), std::exp(summary.mean + half)};
}

Status verdict_of(const Speedup& speedup, double threshold) {
  const double above = 1 + threshold, below = 1 / above;
  if (speedup.low > 1 && speedup.estimate > above) return Status::kFaster;
  if (speedup.high < 1 && speedup.estimate < below) return Status::kSlower;
  if (speedup.low >= below && speedup.high <= above) return Status::kSame;
  return Status::kInconclusive;
}

bool verdict_in_reach(Summary summary, int64_t count, double threshold) {
  summary.count = count;
  return verdict_of(speedup_of(summary), threshold) != Status::kInconclusive;
}

int64_t replicates_to_resolve(double change, double deviation) {
  int64_t count = 3;
  // Steps of 1% keep this quick on a machine so noisy that it would need millions.
  while (half_width(count, deviation) > std::log1p(change)) count += 1 + count / 100;
  return count;
}

Standing standing_of(std::span<const double> log_speedups, const Race& race) {
  const Summary summary = summarize(log_speedups);
  const auto [count, mean, deviation] = summary;
  if (mean > race.bar && mean > half_width(count, deviation, race.alpha)) return Standing::kWon;
  if (count >= race.most) return Standing::kLost;

  // The median keeps one wild replicate from ending a good challenger.
  const double centre = std::max(mean, median({log_speedups.begin(), log_speedups.end()}));
  const double provable = half_width(race.most, deviation, race.alpha);
  if (centre + kOptimismInStandardErrors * summary.standard_error() >
      std::max({race.bar, race.leader, provable})) {
    return Standing::kOpen;
  }
  if (verdict_in_reach(summary, count, race.threshold)) return Standing::kLost;
  // The interval narrows fastest just past the minimum, so two more replicates often buy a verdict.
  const bool nearly = race.least > 1 && verdict_in_reach(summary, race.least + 2, race.threshold);
  return count < race.least + (nearly ? 2 : 0) ? Standing::kOpen : Standing::kLost;
}

}  // namespace abba::tuner
