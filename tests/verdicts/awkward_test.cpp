// Each awkward machine gets the verdict of total time, or its cause named.

#include "tests/verdicts/support.hpp"

namespace abba::simulation {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<NoteKind> kinds_of(const results::ComparedCellRow& cell) {
  std::vector<NoteKind> kinds(cell.notes.size());
  std::ranges::transform(cell.notes, kinds.begin(), &results::Note::kind);
  return kinds;
}

void expect_verdict(const tuner::CompareOutcome& outcome, Status verdict, double truth,
                    NoteKind cause) {
  const results::ComparedCellRow& cell = cells_of(outcome).at(0);
  EXPECT_EQ(cell.verdict, verdict);
  EXPECT_LE(cell.speedup.value_or(results::Speedup()).low, truth);
  EXPECT_GE(cell.speedup.value_or(results::Speedup()).high, truth);
  EXPECT_THAT(kinds_of(cell), ElementsAre(cause));
}

TEST(Awkward, AQuietMachineNeedsNoNote) {
  const auto outcome = TwoVariants(1).compare();
  EXPECT_EQ(cells_of(outcome)[0].verdict, Status::kSame);
  EXPECT_EQ(cells_of(outcome)[0].replicates, 12);
  EXPECT_THAT(kinds_of(cells_of(outcome)[0]), IsEmpty());
  EXPECT_EQ(cells_of(TwoVariants(1.02).compare())[0].replicates, 4) << "an alarm waits for no more";
}

TEST(Awkward, StallsCountAndShowInTheTotalsAndTails) {
  const auto outcome = TwoVariants(1, regular_stalls(8, 3)).compare();
  expect_verdict(outcome, Status::kSlower, 0.8, NoteKind::kStalls);
  const auto totals = cells_of(outcome)[0].totals.value_or(results::RunTotals());
  EXPECT_NEAR(totals.speedup, 0.8, 0.002);
  EXPECT_NEAR(totals.p99_seconds_a, 8 * kMs, 0.1 * kMs);
  EXPECT_NEAR(totals.p99_seconds_b, 24 * kMs, 0.3 * kMs);
}

TEST(Awkward, EndingTheBasesStallsIsAGainThoughATypicalRunIsSlower) {
  const auto stalls_of_old = [](const TimedRun& run, World& world) {
    if (!is_new(run.plan) && chance(world, 0.1)) run.timing.seconds *= 3;
  };
  expect_verdict(TwoVariants(1.02, stalls_of_old).compare(), Status::kFaster, 1.2 / 1.02,
                 NoteKind::kStalls);
}

TEST(Awkward, StallsOnBothSidesHideNoClearChange) {
  const auto stalls = [](const TimedRun& run, World& world) {
    if (chance(world, 0.05)) run.timing.seconds *= 2;
  };
  EXPECT_EQ(TwoVariants(1.05, stalls).compare().gate, Gate::kFailed);
  EXPECT_EQ(TwoVariants(0.95, stalls).compare().gate, Gate::kPassed);
}

TEST(Awkward, ACoarseTimerWidensTheIntervalAndEndsTheComparisonEarly) {
  const auto outcome = TwoVariants(1.05, ticks_of(kMs)).compare({.rules = {.budget = 1000}});
  expect_verdict(outcome, Status::kInconclusive, 1 / 1.05, NoteKind::kCoarseTimer);
  EXPECT_THAT(outcome.why, HasSubstr("the timer is too coarse for a threshold of 0.5%"));
  EXPECT_EQ(cells_of(outcome)[0].replicates, 12);
  expect_verdict(TwoVariants(1.1, ticks_of(kMs)).compare(), Status::kSlower, 1 / 1.1,
                 NoteKind::kCoarseTimer);
}

TEST(Awkward, NoiseLetsTotalsSeeBetweenTicks) {
  const auto outcome = TwoVariants(1.01, ticks_of(0.2 * kMs), {.noise = 0.02}).compare();
  EXPECT_EQ(outcome.gate, Gate::kFailed);
  EXPECT_THAT(kinds_of(cells_of(outcome)[0]), IsEmpty());
}

TEST(Awkward, CarryOverIsChargedToTheSideThatCausesIt) {
  expect_verdict(TwoVariants(1.01, slows_the_next_run(1.05)).compare(), Status::kSlower, 1 / 1.0605,
                 NoteKind::kCarryOver);
}

TEST(Awkward, ALongWarmUpIsFoundAndLeftOut) {
  const auto outcome = TwoVariants(0.95, slow_first_runs(20, 1.2)).compare();
  expect_verdict(outcome, Status::kFaster, 1 / 0.95, NoteKind::kWarmUp);
  EXPECT_NEAR(cells_of(outcome)[0].totals.value_or(results::RunTotals()).speedup, 1 / 0.95, 0.002);
  EXPECT_TRUE(TwoVariants(0.9, slow_first_runs(10, 1.3)).tune_chooses_new());
  EXPECT_FALSE(TwoVariants(1.1, slow_first_runs(10, 0.8)).tune_chooses_new());
}

TEST(Awkward, ALongerWarmUpCanBeAskedFor) {
  TwoVariants lab(0.95, slow_first_runs(100, 1.2));
  EXPECT_EQ(cells_of(lab.compare({.rules = {.sampling = {.warm_up = 100}}}))[0].verdict,
            Status::kFaster);
  EXPECT_EQ(lab.tune({.sampling = {.warm_up = 100}})["plan"]["site"], "new");
}

TEST(Awkward, ProcessesInTwoModesAreNamed) {
  expect_verdict(TwoVariants(1, slow_processes(0.3, 1.1)).compare(), Status::kSlower, 1 / 1.03,
                 NoteKind::kTwoModes);
}

TEST(Awkward, DearRunsSayWhatSoFewCouldMiss) {
  TwoVariants lab(1, [](const TimedRun& run, World&) { run.timing.seconds *= 1000; }, {});
  const auto outcome = lab.compare();
  EXPECT_EQ(outcome.gate, Gate::kPassed);
  EXPECT_EQ(cells_of(outcome)[0].notes.at(0).text,
            "32 runs of each side could miss a stall in up to 13% of runs, and 4 instances a slow "
            "mode in up to 68% of them; --min-replicates asks for more");
  const auto asked = lab.compare({.rules = {.sampling = {.min_replicates = 70}}});
  EXPECT_EQ(cells_of(asked)[0].replicates, 70);
  EXPECT_THAT(kinds_of(cells_of(asked)[0]), IsEmpty());
}

TEST(Awkward, AnotherProcessOnTheGpuIsNamedButNotTheOtherSide) {
  const auto with_others = [](double count) {
    return [=](const TimedRun& run, World&) { run.timing.metrics = {{"other_processes", count}}; };
  };
  TwoVariants lab(1, with_others(1), {.instance_bias = 0.05});
  EXPECT_THAT(lab.compare().why, testing::EndsWith("; another process was using the GPU"));
  EXPECT_THAT(lab.compare({.worker_b = lab.world.source()}).why, HasSubstr("a longer --budget"));
  TwoVariants crowded(1, with_others(2), {.instance_bias = 0.05});
  EXPECT_THAT(crowded.compare({.worker_b = crowded.world.source()}).why,
              HasSubstr("another process"));
}

}  // namespace
}  // namespace abba::simulation
