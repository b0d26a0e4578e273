// The method's error rates on a rough simulated machine, beside those of timing all of A and then
// all of B. Each test prints its figures, which docs/method.md quotes.

#include <fmt/format.h>

#include <boost/math/distributions/students_t.hpp>

#include "tests/lab/support.hpp"
#include "tuner/jobs/compare.hpp"
#include "tuner/measure/statistics.hpp"

namespace abba::simulation {
namespace {

using results::Speedup;
using results::Status;

constexpr int kComparisons = 1000;

Lab rough_lab(std::vector<Variant> variants, uint64_t seed) {
  return Lab({.sites = {{"site", std::move(variants)}}, .machine = kRoughMachine, .seed = seed});
}

void start_anywhere_in_the_drift(World& world) {
  world.clock = std::uniform_real_distribution<double>(0, 60)(world.random);
}

// The logs of the median times of fresh instances, one after another.
tuner::Summary time_in_a_row(sdk::Worker& worker, const std::string& variant, int instances) {
  std::vector<double> medians;
  for (int i = 0; i < instances; ++i) {
    const sdk::Handle handle = worker.prepare({}, {{"site", variant}}).handle;
    std::vector<double> seconds(8);
    for (double& time : seconds) time = worker.run(handle).seconds;
    worker.release(handle);
    medians.push_back(std::log(tuner::median(seconds)));
  }
  return tuner::summarize(medians);
}

// A 99% two-sample t interval.
Speedup one_after_the_other(const tuner::Summary& a, const tuner::Summary& b) {
  const boost::math::students_t t(static_cast<double>(a.count + b.count - 2));
  const double half = quantile(t, 0.995) * std::hypot(a.standard_error(), b.standard_error());
  const double gain = a.mean - b.mean;
  return {std::exp(gain), std::exp(gain - half), std::exp(gain + half)};
}

struct Tally {
  std::map<Status, int> verdicts;
  int covered = 0;
  int64_t replicates = 0;

  void add(const Speedup& speedup, double truth, int64_t count) {
    ++verdicts[tuner::verdict_of(speedup, 0.005)];
    covered += speedup.low <= truth && truth <= speedup.high ? 1 : 0;
    replicates += count;
  }
  void print(std::string_view method) {
    fmt::print(
        "{}: faster {}, slower {}, same {}, inconclusive {}; covered {}; {:.1f} replicates\n",
        method, verdicts[Status::kFaster], verdicts[Status::kSlower], verdicts[Status::kSame],
        verdicts[Status::kInconclusive], covered, static_cast<double>(replicates) / kComparisons);
  }
};

std::pair<Tally, Tally> compare_many_times(double time_of_b) {
  Tally interleaved, in_a_row;
  Lab lab = rough_lab({{"a", 8 * kMs}, {"b", 8 * kMs * time_of_b}}, 1);
  lab.world.engine.plans["b"] = {{"site", "b"}};
  for (int i = 0; i < kComparisons; ++i) {
    start_anywhere_in_the_drift(lab.world);
    tuner::Host host = lab.world.host();
    const auto outcome =
        tuner::compare(host, lab.database, {.worker_a = lab.world.source(), .plan_b = "b"});
    const Json row =
        lab.database.query("SELECT * FROM comparisons WHERE run_id = ?", {outcome.report.run})[0];
    interleaved.add({row["speedup"], row["low"], row["high"]}, 1 / time_of_b, row["replicates"]);

    constexpr int kInstances = 20;
    const auto worker = lab.world.start_worker();
    const tuner::Summary a = time_in_a_row(*worker, "a", kInstances);
    in_a_row.add(one_after_the_other(a, time_in_a_row(*worker, "b", kInstances)), 1 / time_of_b,
                 kInstances);
  }
  interleaved.print("A/B/B/A");
  in_a_row.print("all of A, then all of B");
  return {interleaved, in_a_row};
}

TEST(ErrorRates, IdenticalArmsAreNotCalledFasterOrSlower) {
  auto [ours, naive] = compare_many_times(1);
  EXPECT_LE(ours.verdicts[Status::kFaster] + ours.verdicts[Status::kSlower], 0.01 * kComparisons);
  EXPECT_GE(ours.covered, 0.98 * kComparisons);
  EXPECT_GT(naive.verdicts[Status::kFaster] + naive.verdicts[Status::kSlower], 0.05 * kComparisons);
}

TEST(ErrorRates, ASlowdownOfOnePercentIsFound) {
  auto [ours, naive] = compare_many_times(1.01);
  EXPECT_GE(ours.verdicts[Status::kSlower], 0.95 * kComparisons);
  EXPECT_GE(ours.covered, 0.98 * kComparisons);
}

TEST(ErrorRates, ASpeedupOfOnePercentIsFound) {
  auto [ours, naive] = compare_many_times(1 / 1.01);
  EXPECT_GE(ours.verdicts[Status::kFaster], 0.95 * kComparisons);
  EXPECT_GE(ours.covered, 0.98 * kComparisons);
}

TEST(ErrorRates, FiftyIdenticalVariantsKeepTheDefault) {
  constexpr int kTunes = 200;
  std::vector<Variant> variants;
  while (variants.size() < 50) variants.push_back({fmt::format("v{}", variants.size()), 8 * kMs});
  int kept = 0, kept_in_a_row = 0;
  for (uint64_t seed = 0; seed < kTunes; ++seed) {
    Lab lab = rough_lab(variants, seed);
    start_anywhere_in_the_drift(lab.world);
    kept += lab.tune({.seed = seed})["plan"]["site"] == "v0" ? 1 : 0;

    constexpr int kInstances = 5;
    const auto worker = lab.world.start_worker();
    const tuner::Summary first = time_in_a_row(*worker, "v0", kInstances);
    const bool beaten =
        std::any_of(variants.begin() + 1, variants.end(), [&](const Variant& other) {
          const Speedup gain =
              one_after_the_other(first, time_in_a_row(*worker, other.name, kInstances));
          return tuner::verdict_of(gain, 0.002) == Status::kFaster;
        });
    kept_in_a_row += beaten ? 0 : 1;
  }
  fmt::print("the default was kept in {} of {} tunes; one after another, in {}\n", kept, kTunes,
             kept_in_a_row);
  EXPECT_GE(kept, 0.95 * kTunes);
}

}  // namespace
}  // namespace abba::simulation
