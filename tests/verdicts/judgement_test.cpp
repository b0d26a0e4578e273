#include "tuner/measure/judgement.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

namespace abba::tuner {
namespace {

// Mirrored blocks, where `seconds` gives the time of a side's nth run.
std::vector<results::Sample> blocks_of(int count, const std::function<double(Side, int)>& seconds) {
  std::vector<results::Sample> samples;
  std::array<int, 2> runs{};
  for (int i = 0; i < 4 * count; ++i) {
    const Side side = "abbabaab"[i % 8] == 'a' ? Side::kA : Side::kB;
    samples.push_back({side, {seconds(side, runs[index_of(side)]++)}});
  }
  return samples;
}

using Replicates = std::vector<std::vector<results::Sample>>;

Replicates any_replicates() {
  Replicates replicates(*rc::gen::inRange(1, 12));
  for (auto& samples : replicates) {
    samples = blocks_of(
        2, [](Side, int) { return 1e-6 * *rc::gen::resize(100, rc::gen::inRange(7000, 30'000)); });
  }
  return replicates;
}

Judgement judge_all(const Replicates& replicates, int64_t comparisons = 1) {
  std::vector<ReplicateDigest> digests(replicates.size());
  std::ranges::transform(replicates, digests.begin(), digest_of);
  return judge(digests, 0.005, comparisons);
}

RC_GTEST_PROP(Judgement, TheIntervalHoldsItsEstimateAndSharingTheErrorOnlyWidensIt, ()) {
  const Replicates replicates = any_replicates();
  const Speedup alone = judge_all(replicates).speedup, shared = judge_all(replicates, 200).speedup;
  RC_ASSERT(alone.low <= alone.estimate && alone.estimate <= alone.high);
  RC_ASSERT(shared.low <= alone.low && alone.high <= shared.high);
}

RC_GTEST_PROP(Judgement, SlowingEveryRunOfBMovesEachEstimateByAsMuch, ()) {
  Replicates replicates = any_replicates();
  const Judgement before = judge_all(replicates);
  for (auto& samples : replicates) {
    for (auto& [side, timing] : samples) timing.seconds *= side == Side::kB ? 2 : 1;
  }
  const Judgement after = judge_all(replicates);
  for (const auto estimate : {&Judgement::typical, &Judgement::total, &Judgement::after_own_side}) {
    RC_ASSERT(std::abs(before.*estimate - after.*estimate - std::log(2)) < 1e-9);
  }
}

TEST(Judgement, AChangeThatPassesAloneMayNotAmongMany) {
  Replicates replicates;
  for (const double time_of_b : {1.009, 1.011, 1.008, 1.012, 1.01}) {
    replicates.push_back(blocks_of(
        2, [&](Side side, int n) { return (1 + 1e-5 * n) * (side == Side::kB ? time_of_b : 1); }));
  }
  EXPECT_EQ(judge_all(replicates).verdict, Status::kSlower);
  EXPECT_EQ(judge_all(replicates, 200).verdict, Status::kInconclusive);
}

TEST(Judgement, AConstantFigureIsAsExactAsItsDigits) {
  const auto verdict = [](double a, double b) {
    return judge_all(Replicates(
                         4, blocks_of(2, [&](Side side, int) { return side == Side::kA ? a : b; })))
        .verdict;
  };
  EXPECT_EQ(verdict(0.008, 0.008), Status::kInconclusive);
  EXPECT_EQ(verdict(9.0 / 1024, 9.0 / 1024), Status::kInconclusive);
  EXPECT_EQ(verdict(0.008, 0.009), Status::kSlower);
  EXPECT_EQ(verdict(0.008123, 0.008123), Status::kSame);
  EXPECT_EQ(verdict(123456789, 123456789), Status::kSame);
}

RC_GTEST_PROP(Judgement, AWarmUpIsMeasuredToWithinAGroupOfRuns, ()) {
  const int cold = *rc::gen::inRange(0, 33);
  const auto samples =
      blocks_of(24, [&](Side side, int n) { return side == Side::kB && n < cold ? 1.2 : 1; });
  RC_ASSERT(std::abs(runs_before_settling(samples, 0.005) - cold) <= 2);
}

}  // namespace
}  // namespace abba::tuner
