// How often awkward machines and large gates get a wrong answer. Each test prints its figures,
// which docs/method.md quotes.

#include "tests/verdicts/support.hpp"

namespace abba::simulation {
namespace {

// `new` costs more in total time. It is `time_of_new` in a typical run of a comparison, and in a
// tune it is 2% faster there, unless that is tempting already.
void expect_seldom_accepted(const char* name, double time_of_new, const Disturbance& disturbance,
                            double time_in_tune = 0.98) {
  const int count = trials(20, 200);
  for (const auto& [machine_name, machine] :
       {std::pair("quiet", Machine{.noise = 0.003}), {"rough", kRoughMachine}}) {
    int passed = 0, slower = 0, chosen = 0;
    for (int seed = 0; seed < count; ++seed) {
      const Gate gate = TwoVariants(time_of_new, disturbance, machine, seed).compare().gate;
      passed += gate == Gate::kPassed ? 1 : 0;
      slower += gate == Gate::kFailed ? 1 : 0;
      chosen += TwoVariants(time_in_tune, disturbance, machine, seed).tune_chooses_new() ? 1 : 0;
    }
    fmt::print("{}, {} machine, of {}: passed {}, slower {}, chosen {}\n", name, machine_name,
               count, passed, slower, chosen);
    EXPECT_LE(passed, 0.05 * count) << name;
    EXPECT_LE(chosen, 0.05 * count) << name;
  }
}

TEST(AwkwardRates, RandomStalls) {
  expect_seldom_accepted("1 run in 20 takes 3 times as long", 1, random_stalls(0.05, 3));
}

TEST(AwkwardRates, RegularStalls) {
  expect_seldom_accepted("every 20th run takes 3 times as long", 1, regular_stalls(20, 3));
}

TEST(AwkwardRates, ACoarseTimer) {
  // 7.88 ms and 3% more both read as 8.
  const auto coarse = [](const TimedRun& run, World& world) {
    run.timing.seconds *= 0.985;
    ticks_of(0.4 * kMs)(run, world);
  };
  expect_seldom_accepted("3% behind ticks of 5%", 1.03, coarse, 1.03);
}

TEST(AwkwardRates, CarryOver) {
  expect_seldom_accepted("1% slower, and slows the next run by 5%", 1.01, slows_the_next_run(1.05),
                         1.01);
}

TEST(AwkwardRates, ProcessesInTwoModes) {
  expect_seldom_accepted("30% of processes are 10% slower", 1, slow_processes(0.3, 1.1));
}

constexpr Machine kOnePercentNoise{.noise = 0.01, .instance_bias = 0.003};

tuner::CompareRequest two_hundred_cells() {
  tuner::CompareRequest request;
  for (int64_t context = 1; context <= 200; ++context)
    request.cells.push_back({.context = context});
  return request;
}

TEST(GateRates, AMatrixWithNoChangeSeldomFails) {
  const int count = trials(1, 200);
  int failed = 0;
  for (int seed = 0; seed < count; ++seed) {
    failed += TwoVariants(1, {}, kOnePercentNoise, seed).compare(two_hundred_cells()).gate ==
                      Gate::kFailed
                  ? 1
                  : 0;
  }
  fmt::print("200 cells with no change: {} of {} failed\n", failed, count);
  EXPECT_LE(failed, 0.01 * count);
}

TEST(GateRates, OneSlowCellInAMatrixIsFound) {
  const int count = trials(1, 100);
  const auto one_slow_cell = [](const TimedRun& run, World&) {
    if (is_new(run.plan) && run.cell.context == 77) run.timing.seconds *= 1.03;
  };
  int found = 0;
  for (int seed = 0; seed < count; ++seed) {
    const auto outcome =
        TwoVariants(1, one_slow_cell, kOnePercentNoise, seed).compare(two_hundred_cells());
    found += outcome.gate == Gate::kFailed && cells_of(outcome).at(76).verdict == Status::kSlower
                 ? 1
                 : 0;
  }
  fmt::print("one cell of 200 is 3% slower: found in {} of {}\n", found, count);
  EXPECT_GE(found, 0.95 * count);
}

// A night's comparisons, as its tasks request them: 6 cells against 2 older sides.
TEST(GateRates, ANightWithNoChangeSeldomFails) {
  constexpr int kComparisons = 12;
  const int count = trials(10, 200);
  int failed = 0;
  for (int seed = 0; seed < count; ++seed) {
    TwoVariants lab(1, {}, {.noise = 0.003, .instance_bias = 0.005}, seed);
    tuner::GateOutcome night;
    for (int i = 0; i < kComparisons; ++i)
      night.add(lab.compare({.rules = {.budget = 40, .requests_in_gate = kComparisons}}));
    failed += night.gate == Gate::kFailed ? 1 : 0;
  }
  fmt::print("nights of 6 cells with no change: {} of {} failed\n", failed, count);
  EXPECT_LE(failed, 0.01 * count);
}

}  // namespace
}  // namespace abba::simulation
