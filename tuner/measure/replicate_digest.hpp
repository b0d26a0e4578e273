#pragma once

// Pure functions over the runs of one replicate, which come as whole A/B/B/A blocks in the order
// that they were timed. Arrays are by side.

#include <array>

#include "tuner/measure/statistics.hpp"

namespace abba::tuner {

inline size_t index_of(Side side) { return side == Side::kA ? 0 : 1; }

struct ReplicateDigest {
  int64_t runs = 0;  // Of each side.
  std::array<double, 2> median_seconds{}, total_seconds{};
  // Log speedups: of all runs, and of those that came after a run of their own side.
  double typical = 0, after_own_side = 0;

  // How many runs read exactly as their side's previous one did.
  std::array<int64_t, 2> repeats{};
  // The most that the timer's tick can be, as a share of a run; infinite if nothing shows it.
  double tick = 0;
  bool varies = false;  // Some side had two different readings.
};

std::array<std::vector<double>, 2> seconds_by_side(std::span<const results::Sample> samples);

ReplicateDigest digest_of(std::span<const results::Sample> samples);

// How many runs of each side passed before the ratio of their times settled to within `tolerance`
// of where it ended. 0 for a replicate that is too short to tell.
int64_t runs_before_settling(std::span<const results::Sample> samples, double tolerance);

}  // namespace abba::tuner
