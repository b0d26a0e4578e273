#include "tuner/measure/replicate_digest.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace abba::tuner {
namespace {

// Allows for the rounding of a difference of two clock readings.
bool reads_alike(double a, double b) { return std::abs(a - b) <= 1e-9 * a; }

// As 60, 250 and 1,024 are. The inverse of a rate such as 15,321 is no timer's reading.
bool is_round(double frequency) {
  for (const double factor : {2.0, 3.0, 5.0}) {
    while (frequency > 1 && std::fmod(frequency, factor) == 0) frequency /= factor;
  }
  return frequency == 1;
}

// A timer has a round number of ticks a second, so a reading of 0.0084 s, which is 21 / 2500, is at
// least 21 ticks. 0 if it must be thousands.
double coarsest_tick(double seconds) {
  constexpr int kMostTicks = 2000;
  for (int ticks = 1; ticks <= kMostTicks; ++ticks) {
    const double frequency = ticks / seconds;
    const double whole = std::round(frequency);
    if (std::abs(frequency - whole) <= 1e-12 * frequency && is_round(whole)) return 1.0 / ticks;
  }
  return 0;
}

double smallest_step(std::vector<double> readings) {
  std::ranges::sort(readings);
  double step = std::numeric_limits<double>::infinity();
  for (size_t i = 1; i < readings.size(); ++i) {
    if (reads_alike(readings[i], readings[i - 1])) continue;
    step = std::min(step, readings[i] / readings[i - 1] - 1);
  }
  return step;
}

void find_tick(const std::array<std::vector<double>, 2>& seconds, ReplicateDigest& digest) {
  std::vector<double> readings;
  for (size_t side = 0; side < seconds.size(); ++side) {
    const std::vector<double>& own = seconds[side];
    for (size_t i = 1; i < own.size(); ++i) {
      if (reads_alike(own[i], own[i - 1])) ++digest.repeats[side];
    }
    digest.varies = digest.varies || digest.repeats[side] < digest.runs - 1;
    readings.insert(readings.end(), own.begin(), own.end());
  }
  digest.tick = smallest_step(std::move(readings));
  if (digest.varies) return;
  digest.tick = std::min({digest.tick, coarsest_tick(seconds[0][0]), coarsest_tick(seconds[1][0])});
}

}  // namespace

std::array<std::vector<double>, 2> seconds_by_side(std::span<const results::Sample> samples) {
  std::array<std::vector<double>, 2> seconds;
  for (const auto& [side, timing] : samples) seconds[index_of(side)].push_back(timing.seconds);
  return seconds;
}

ReplicateDigest digest_of(std::span<const results::Sample> samples) {
  const auto seconds = seconds_by_side(samples);
  ReplicateDigest digest{.runs = std::ssize(seconds[0]),
                         .typical = paired_log_speedup(seconds[0], seconds[1])};
  for (size_t side = 0; side < seconds.size(); ++side) {
    digest.median_seconds[side] = median(seconds[side]);
    digest.total_seconds[side] = std::accumulate(seconds[side].begin(), seconds[side].end(), 0.0);
  }

  // The third run of a block follows its own side. Blocks that are not mirrored give no pairs.
  std::array<std::vector<double>, 2> thirds;
  for (size_t i = 2; i < samples.size(); i += 4) {
    thirds[index_of(samples[i].side)].push_back(samples[i].timing.seconds);
  }
  const bool mirrored = thirds[0].size() == thirds[1].size();
  digest.after_own_side = mirrored ? paired_log_speedup(thirds[0], thirds[1]) : digest.typical;
  find_tick(seconds, digest);
  return digest;
}

int64_t runs_before_settling(std::span<const results::Sample> samples, double tolerance) {
  constexpr int64_t kGroup = 4;  // A block and its mirror.
  constexpr int64_t kLastRuns = 16, kLeastRuns = 24;
  constexpr double kMedianDeviations = 6;  // About four standard deviations of one pair.
  const auto [of_a, of_b] = seconds_by_side(samples);
  const int64_t runs = std::ssize(of_a);
  if (runs < kLeastRuns) return 0;
  const auto ratio = [a = std::span(of_a), b = std::span(of_b)](int64_t first, int64_t count) {
    return paired_log_speedup(a.subspan(first, count), b.subspan(first, count));
  };

  const int64_t last = runs - kLastRuns;
  const double settled = ratio(last, kLastRuns);
  std::vector<double> deviations;
  for (int64_t i = last; i < runs; ++i) deviations.push_back(std::abs(ratio(i, 1) - settled));
  std::ranges::sort(deviations);
  const double third_largest = deviations[kLastRuns - 3];  // A tick, if the timer is coarse.
  const double bar =
      std::max({tolerance, kMedianDeviations * median(deviations), 1.5 * third_largest});

  // A warm-up moves most runs of a group, and all one way. A stall does not.
  const double direction = ratio(0, kGroup) > settled ? 1 : -1;
  const auto is_unsettled = [&](int64_t first) {
    int64_t moved = 0;
    for (int64_t i = first; i < first + kGroup; ++i) {
      if (direction * (ratio(i, 1) - settled) > bar) ++moved;
    }
    return 2 * moved > kGroup;
  };
  int64_t unsettled = 0;
  while (unsettled < last && is_unsettled(unsettled)) unsettled += kGroup;
  return unsettled;
}

}  // namespace abba::tuner
