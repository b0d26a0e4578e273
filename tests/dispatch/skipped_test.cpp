// Variants that a worker leaves out of the default search.

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

// The marks are wrong on purpose, so that a search of "pipelined" or "tensor-2" shows in the plan.
Engine engine_with_marks() {
  return {.sites = {{"gemv",
                     {{"full", 8 * kMs},
                      {"chunked", 7.5 * kMs},
                      {.name = "pipelined", .seconds = 7 * kMs, .skipped_by_default = true},
                      {"tensor-1", 6 * kMs, "mma"},
                      {.name = "tensor-2",
                       .seconds = 5 * kMs,
                       .numerics = "mma",
                       .skipped_by_default = true}}}},
          .plans = {{"tensor", {{"gemv", "tensor-1"}}}}};
}

TEST(Skipped, AreNeitherRunNorCountedAsUntried) {
  Lab lab(engine_with_marks());
  std::set<std::string> ran;
  lab.world.on_run = [&](const sdk::Plan& plan) { ran.insert(plan.at("gemv")); };
  const Json report = lab.tune({.max_variants = 2});
  EXPECT_THAT(ran, testing::ElementsAre("chunked", "full", "tensor-1"));
  EXPECT_EQ(report["plan"]["gemv"], "chunked");
  EXPECT_EQ(report["ending"], "converged");
  EXPECT_EQ(report["untried"], 0);
}

TEST(Skipped, AreSearchedOnRequestAndThenStayChosen) {
  Lab lab(engine_with_marks());
  EXPECT_EQ(lab.tune({.all_variants = true})["plan"]["gemv"], "pipelined");
  const Json again = lab.tune();
  EXPECT_EQ(again["plan"]["gemv"], "pipelined");
  EXPECT_EQ(again["untried"], 0);
  EXPECT_EQ(lab.tune({.fresh = true})["plan"]["gemv"], "chunked");
}

TEST(Skipped, CanBePinnedAndAskedAbout) {
  Engine engine = engine_with_marks();
  engine.questions = {{"full against pipelined", "gemv", "full", "pipelined"}};
  EXPECT_EQ(Lab(engine).tune({.pins = {{"gemv", "pipelined"}}})["plan"]["gemv"], "pipelined");
  EXPECT_EQ(Lab(engine).tune()["questions"].at(0)["verdict"], "faster");
}

TEST(Skipped, AreSearchedFromABaselineOfTheirOwnClass) {
  EXPECT_EQ(Lab(engine_with_marks()).tune({.baseline = "tensor"})["plan"]["gemv"], "tensor-2");
}

TEST(Skipped, AreSearchedAtASiteWhoseDefaultIsOneOfThem) {
  Engine engine = engine_with_marks();
  engine.sites[0].variants[0].skipped_by_default = true;
  EXPECT_EQ(Lab(engine).tune()["plan"]["gemv"], "pipelined");
}

TEST(Skipped, PlansAreRacedOnlyOnRequest) {
  Engine engine = engine_with_marks();
  engine.skipped_plans = {"tensor"};
  EXPECT_EQ(Lab(engine).tune()["named_plans"].size(), 0);
  EXPECT_EQ(Lab(engine).tune({.all_variants = true})["named_plans"].at(0)["a"], "tensor");
}

using SkippedCommands = CommandTest;

TEST_F(SkippedCommands, TheMarkCrossesTheProtocol) {
  const std::string tune = "tune --fresh --json --worker " + worker(engine_with_marks());
  const Outcome by_default = abba(tune);
  EXPECT_EQ(by_default.json()["plan"]["gemv"], "chunked");
  EXPECT_THAT(by_default.err, HasSubstr("cannot win here (2); --all-variants"));
  EXPECT_EQ(abba(tune + " --all-variants").json()["plan"]["gemv"], "pipelined");
}

}  // namespace
}  // namespace abba::simulation
