#pragma once

// Pure functions over the log speedups of a comparison's replicates (docs/method.md).

#include <cstdint>
#include <span>
#include <vector>

#include "results/store/records.hpp"

namespace abba::tuner {

using results::Side;
using results::Speedup;
using results::Status;

inline constexpr double kAlpha = 0.01;

struct Summary {
  int64_t count = 0;
  double mean = 0;
  double deviation = 0;  // The sample's; 0 for one value.

  double standard_error() const;
};

Summary summarize(std::span<const double> values);
double median(std::vector<double> values);

// The median log ratio of runs that were neighbours in time. Unlike the ratio of the arms'
// medians, it is unmoved by a step in the machine's speed.
double paired_log_speedup(std::span<const double> seconds_a, std::span<const double> seconds_b);

// Half the width of a confidence sequence for the mean: with probability 1 - alpha it covers the
// truth at every count at once, so any stopping rule is valid. Infinite for the first few counts.
double half_width(int64_t count, double deviation, double alpha = kAlpha);

Speedup speedup_of(const Summary& summary, double alpha = kAlpha);
Status verdict_of(const Speedup& speedup, double threshold);

// Whether `count` replicates would give a verdict, if the mean and the deviation stayed as they
// are.
bool verdict_in_reach(Summary summary, int64_t count, double threshold);

// The fewest replicates whose interval is narrower than a relative `change`.
int64_t replicates_to_resolve(double change, double deviation);

// The rules by which a challenger races the incumbent. Gains are log speedups.
struct Race {
  double threshold = 0;
  double bar = 0;     // The gain that displaces the incumbent.
  double leader = 0;  // The gain of the best challenger that has already won.
  double alpha = kAlpha;
  int64_t least = 1, most = 40;  // Replicates.
  bool may_be_chosen = true;     // If not, a win needs no close look.
};

enum class Standing { kOpen, kWon, kLost };

// Winning takes proof at the race's alpha. Losing takes only a poor outlook, because a wrong loss
// leaves the incumbent in place.
Standing standing_of(std::span<const double> log_speedups, const Race& race);

}  // namespace abba::tuner
