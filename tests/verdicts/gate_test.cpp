// How a gate spends its budget, and what it says when that is not enough.

#include "tests/verdicts/support.hpp"

namespace abba::simulation {
namespace {

// B is `by_context[context - 1]` slower in every other process, and as much faster in the rest.
Disturbance unsteady(const std::vector<double>& by_context) {
  return [=](const TimedRun& run, World&) {
    const double change = by_context.at(run.cell.context - 1);
    if (is_new(run.plan)) run.timing.seconds *= std::exp(run.process % 2 == 0 ? change : -change);
  };
}

std::vector<sdk::Cell> contexts(int64_t count) {
  std::vector<sdk::Cell> cells;
  for (int64_t context = 1; context <= count; ++context) cells.push_back({.context = context});
  return cells;
}

TEST(Gates, TimeThatLaterCellsLeaveGoesBackToAnUndecidedOne) {
  TwoVariants lab(1, unsteady({0.015, 0, 0, 0, 0, 0, 0, 0}));
  const auto outcome = lab.compare({.rules = {.budget = 120}, .cells = contexts(8)});
  EXPECT_EQ(outcome.gate, Gate::kPassed);
  EXPECT_GT(cells_of(outcome)[0].replicates, 100);
  EXPECT_FALSE(cells_of(outcome)[0].fault) << "its first round left it undecided";
}

TEST(Gates, AnUndecidedGateHasUsedItsBudgetAndNamesTheLargestRegressionLeft) {
  TwoVariants lab(1, unsteady({0.05, 0.1, 0}));
  const auto outcome = lab.compare({.rules = {.budget = 60}, .cells = contexts(3)});
  EXPECT_EQ(outcome.gate, Gate::kUndecided);
  EXPECT_NEAR(lab.world.clock, 60, 1);
  const double low = cells_of(outcome)[1].speedup.value_or(results::Speedup()).low;
  EXPECT_THAT(outcome.why,
              HasSubstr(fmt::format("a regression of up to {:.2f}%", 100 * (1 / low - 1))));
}

TEST(Gates, UndecidedPassAcceptsAnIntervalAndNothingElse) {
  const auto gate = [](double time_of_new, tuner::MeasuringRules rules) {
    rules.undecided_passes = true;
    return TwoVariants(time_of_new, unsteady({0.05}))
        .compare({.cell = {.context = 1}, .rules = rules})
        .gate;
  };
  EXPECT_EQ(gate(1, {}), Gate::kPassed);
  EXPECT_EQ(gate(1.2, {}), Gate::kFailed);
  EXPECT_EQ(gate(1, {.budget = 0.001}), Gate::kUndecided);
  EXPECT_EQ(gate(1, {.budget = 10, .sampling = {.min_replicates = 500}}), Gate::kUndecided);
}

using GateFlags = CommandTest;

TEST_F(GateFlags, ReachTheComparison) {
  Engine engine = small_engine();
  engine.machine.noise = 0.2;
  const std::string compare =
      "compare --plan-b default --threshold 0.01% --worker " + worker(engine);
  const Outcome passed = abba(compare + " --undecided pass");
  EXPECT_EQ(passed.status, 0);
  EXPECT_THAT(passed.out, HasSubstr("Tails (99th percentile): A "));
  EXPECT_EQ(
      abba(compare + " --json --min-replicates 65 --warm-up 0").json()["cells"][0]["replicates"],
      65);
  expect_refusal(compare + " --undecided maybe", "--undecided");
  expect_refusal(compare + " --min-replicates 0", "--min-replicates");
}

}  // namespace
}  // namespace abba::simulation
