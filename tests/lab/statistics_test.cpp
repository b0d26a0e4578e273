#include "tuner/measure/statistics.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <random>

namespace abba::tuner {
namespace {

std::vector<double> any_times(size_t count) {
  return *rc::gen::container<std::vector<double>>(
      count, rc::gen::map(rc::gen::inRange(1, 1'000'000), [](int n) { return n * 1e-6; }));
}

TEST(Statistics, TheIntervalSurvivesALookAfterEveryReplicate) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  constexpr int kSequences = 20'000;
  int ever_missed = 0;
  for (int sequence = 0; sequence < kSequences; ++sequence) {
    std::vector<double> values;
    bool missed = false;
    while (values.size() < 60 && !missed) {
      values.push_back(normal(random));
      const auto [count, mean, deviation] = summarize(values);
      missed = std::abs(mean) > half_width(count, deviation);
    }
    ever_missed += missed ? 1 : 0;
  }
  EXPECT_LE(ever_missed, kAlpha * kSequences);
  EXPECT_GE(ever_missed, kAlpha * kSequences / 4) << "the interval is needlessly wide";
}

TEST(Statistics, TwoReplicatesProveNothing) {
  const Speedup speedup = speedup_of(summarize(std::vector{0.5, 0.5}));
  EXPECT_FALSE(speedup.bounded());
  EXPECT_EQ(verdict_of(speedup, 0.005), Status::kInconclusive);
}

TEST(Statistics, VerdictsFollowTheIntervalAndTheThreshold) {
  EXPECT_EQ(verdict_of({1.01, 1.001, 1.02}, 0.005), Status::kFaster);
  EXPECT_EQ(verdict_of({0.99, 0.98, 0.999}, 0.005), Status::kSlower);
  EXPECT_EQ(verdict_of({1.002, 1.001, 1.003}, 0.005), Status::kSame);
  EXPECT_EQ(verdict_of({1.004, 1.001, 1.007}, 0.005), Status::kInconclusive);
  EXPECT_EQ(verdict_of({1.01, 0.999, 1.021}, 0.005), Status::kInconclusive);
}

TEST(Statistics, AStepInSpeedDoesNotMoveAReplicate) {
  // ABBA BAAB, on a machine that slows by 10% after the third run.
  const std::vector<double> a{1, 1.1, 1.1, 1.1}, b{1, 1, 1.1, 1.1};
  EXPECT_EQ(paired_log_speedup(a, b), 0);
  EXPECT_GT(median(a) / median(b), 1.04);
}

TEST(Statistics, ARaceDropsAPoorChallengerAndNeedsProofOfAGoodOne) {
  const Race race{.threshold = 0.002, .bar = 0.002, .alpha = 1e-4};
  EXPECT_EQ(standing_of(std::vector{-0.01}, race), Standing::kLost);
  EXPECT_EQ(standing_of(std::vector{0.05, 0.051, 0.049}, race), Standing::kOpen);
  EXPECT_EQ(standing_of(std::vector{0.05, 0.051, 0.049, 0.05, 0.05, 0.051}, race), Standing::kWon);
}

RC_GTEST_PROP(Statistics, SwappingTheArmsNegatesAReplicate, ()) {
  const auto count = *rc::gen::inRange<size_t>(1, 17);
  const std::vector<double> a = any_times(count), b = any_times(count);
  RC_ASSERT(paired_log_speedup(a, b) == -paired_log_speedup(b, a));
}

RC_GTEST_PROP(Statistics, MoreReplicatesOrLessConfidenceNarrowTheInterval, ()) {
  const auto count = *rc::gen::inRange<int64_t>(3, 10'000);
  RC_ASSERT(half_width(count + 1, 1) < half_width(count, 1));
  RC_ASSERT(half_width(count, 1, 0.05) < half_width(count, 1, 0.01));
}

RC_GTEST_PROP(Statistics, TheCountToResolveAChangeResolvesIt, ()) {
  const double deviation = any_times(1)[0];
  RC_ASSERT(half_width(replicates_to_resolve(0.005, deviation), deviation) <= 0.005);
}

}  // namespace
}  // namespace abba::tuner
