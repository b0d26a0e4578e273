#include "tuner/measure/judgement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace abba::tuner {
namespace {

using Digests = std::span<const ReplicateDigest>;
using Series = std::vector<double>;

// Of a side's runs, the share that repeat the previous reading. From the first, medians stick to
// the ticks. From the second, there is too little noise for even a mean to see between them.
constexpr double kRepeatsForTotals = 0.25, kRepeatsForWidening = 0.65;

struct Timer {
  double repeats = 0, tick = 0;
};

Timer timer_of(Digests replicates) {
  const bool varies = std::ranges::any_of(replicates, &ReplicateDigest::varies);
  std::array<int64_t, 2> repeats{};
  int64_t chances = 0;
  double tick = std::numeric_limits<double>::infinity();
  for (const ReplicateDigest& one : replicates) {
    for (size_t side = 0; side < repeats.size(); ++side) repeats[side] += one.repeats[side];
    chances += one.runs - 1;
    if (one.varies || !varies) tick = std::min(tick, one.tick);
  }
  return {static_cast<double>(std::ranges::max(repeats)) / static_cast<double>(chances), tick};
}

// What the sides' slow runs add to the typical log speedup. The mean of these is that of all runs
// pooled, since a mean of logs would shrink a rare long stall. Their spread is the delta method's.
Series excess_over_typical(Digests replicates) {
  std::array<Series, 2> totals;
  for (const ReplicateDigest& one : replicates) {
    totals[0].push_back(one.total_seconds[0] / one.median_seconds[0]);
    totals[1].push_back(one.total_seconds[1] * std::exp(one.typical) / one.median_seconds[0]);
  }
  const double a = summarize(totals[0]).mean, b = summarize(totals[1]).mean;
  Series excess(replicates.size());
  for (size_t i = 0; i < excess.size(); ++i) {
    excess[i] = std::log(a / b) + totals[0][i] / a - totals[1][i] / b;
  }
  return excess;
}

// Whether `estimate` belies what would be concluded from `speedup`.
bool contradicts(const Speedup& speedup, double estimate, double threshold) {
  const double ratio = std::exp(estimate), above = 1 + threshold, below = 1 / above;
  switch (verdict_of(speedup, threshold)) {
    case Status::kFaster: return ratio <= 1;
    case Status::kSlower: return ratio >= 1;
    case Status::kSame: return ratio < below || ratio > above;
    default: return (speedup.low >= below && ratio < below) || (speedup.low > 1 && ratio <= 1);
  }
}

// A correction is noisier than what it corrects, so it is made only where it is plainly there, or
// would overturn the conclusion. In the second case the interval widens until more runs settle it.
bool correct(Series& series, const Series& correction, double centre, double threshold) {
  constexpr double kStandardErrors = 2.5;
  const Summary summary = summarize(correction), before = summarize(series);
  const bool plain = summary.count >= 3 && std::abs(centre) > threshold &&
                     std::abs(summary.mean) > kStandardErrors * summary.standard_error();
  if (!plain && !contradicts(speedup_of(before), before.mean + centre, threshold)) return false;
  std::ranges::transform(series, correction, series.begin(), std::plus());
  return true;
}

// A slower run never reads as quicker, so a difference that shows keeps its direction.
Speedup widened(const Speedup& speedup, double tick) {
  Speedup wider{speedup.estimate, speedup.low / (1 + tick), speedup.high * (1 + tick)};
  if (speedup.low > 1) wider.low = std::max(wider.low, std::nextafter(1.0, 2.0));
  if (speedup.high < 1) wider.high = std::min(wider.high, std::nextafter(1.0, 0.0));
  return wider;
}

// The distance between two tight groups of replicates, if they fall into such.
std::optional<double> gap_between_modes(Series values, double threshold) {
  constexpr size_t kLeastValues = 8, kLeastInAGroup = 2;
  constexpr double kDeviations = 5;
  if (values.size() < kLeastValues) return std::nullopt;
  std::ranges::sort(values);
  size_t split = kLeastInAGroup;
  for (size_t i = split; i + kLeastInAGroup <= values.size(); ++i) {
    if (values[i] - values[i - 1] > values[split] - values[split - 1]) split = i;
  }
  const Summary lower = summarize(std::span(values).first(split));
  const Summary upper = summarize(std::span(values).subspan(split));
  const double spread = lower.count > upper.count ? lower.deviation : upper.deviation;
  const double gap = values[split] - values[split - 1];
  if (gap <= std::max(2 * threshold, kDeviations * spread)) return std::nullopt;
  return upper.mean - lower.mean;
}

}  // namespace

Judgement judge(Digests replicates, double threshold, int64_t comparisons) {
  Judgement judgement{.speedup = speedup_of({})};
  if (replicates.empty()) return judgement;
  Series& series = judgement.log_speedups;
  Series own_side, totals;
  for (const ReplicateDigest& one : replicates) {
    series.push_back(one.typical);
    own_side.push_back(one.after_own_side - one.typical);
    totals.push_back(std::log(one.total_seconds[0] / one.total_seconds[1]));
  }
  const Series excess = excess_over_typical(replicates);
  const double mean_excess = summarize(excess).mean, carry_over = median(own_side);
  judgement.typical = summarize(series).mean;
  judgement.total = judgement.typical + mean_excess;
  judgement.after_own_side = judgement.typical + carry_over;

  const Timer timer = timer_of(replicates);
  if (timer.repeats >= kRepeatsForTotals && timer.tick > threshold / 4) {
    series = totals;
  } else {
    judgement.by_total = correct(series, excess, mean_excess, threshold);
  }
  judgement.by_own_side = correct(series, own_side, carry_over, threshold);

  // A pass needs every comparison to pass, so only a change needs the smaller error.
  const Summary summary = summarize(series);
  Speedup speedup = speedup_of(summary);
  if (const Status alone = verdict_of(speedup, threshold);
      alone == Status::kFaster || alone == Status::kSlower) {
    speedup = speedup_of(summary, kAlpha / static_cast<double>(comparisons));
  }
  if (timer.repeats >= kRepeatsForWidening) judgement.tick = timer.tick;
  judgement.speedup = widened(speedup, judgement.tick);
  judgement.verdict = verdict_of(judgement.speedup, threshold);
  judgement.limited_by_timer = judgement.tick > threshold && speedup.low <= 1 &&
                               speedup.high >= 1 && verdict_of(speedup, threshold) == Status::kSame;
  return judgement;
}

std::vector<results::Note> notes_on(const Judgement& judgement, double threshold) {
  using results::NoteKind;
  std::vector<results::Note> notes;
  const double typical = std::exp(judgement.typical);
  if (judgement.tick > threshold) {
    notes.push_back(
        {NoteKind::kCoarseTimer,
         fmt::format("the timer is too coarse for a threshold of {:g}%: most runs read "
                     "alike, and a tick may be {:.3g}% of a run; time more work in each",
                     100 * threshold, 100 * judgement.tick)});
  }
  if (judgement.by_total) {
    notes.push_back({NoteKind::kStalls,
                     fmt::format("slow runs fall more on {}: the speedup is {:.4f} in a typical "
                                 "run, but {:.4f} in total time, which is what was judged",
                                 judgement.total < judgement.typical ? "B" : "A", typical,
                                 std::exp(judgement.total))});
  }
  if (judgement.by_own_side) {
    notes.push_back({NoteKind::kCarryOver,
                     fmt::format("a run depends on which side ran before it: the speedup is {:.4f} "
                                 "over all runs, but {:.4f} where a side follows itself, which is "
                                 "what was judged",
                                 typical, std::exp(judgement.after_own_side))});
  }
  if (!notes.empty()) return notes;  // Each of those splits the replicates too.
  if (const auto gap = gap_between_modes(judgement.log_speedups, threshold)) {
    notes.push_back({NoteKind::kTwoModes,
                     fmt::format("fresh instances or processes fall into groups {:.1f}% apart",
                                 100 * std::expm1(*gap))});
  }
  return notes;
}

}  // namespace abba::tuner
