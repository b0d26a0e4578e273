// Every changed entry of a table has earned its place.

#include "tests/verdicts/support.hpp"

namespace abba::simulation {
namespace {

constexpr Machine kGpuLike{.noise = 0.002, .instance_bias = 0.0005};

TEST(Choices, AMemberThatDoesNotHelpGoesBackToTheIncumbent) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Lab lab({.sites = {{"one", {{"a", 3 * kMs}, {"b", 3.1 * kMs}}},
                       {"two", {{"a", 3 * kMs}, {"b", 3.1 * kMs}}},
                       {"tie", {{"a", kMs}, {"b", kMs}}},
                       {"loss", {{"a", kMs}, {"b", 1.01 * kMs}}}},
             .machine = kGpuLike,
             .interactions = {{{{"one", "b"}, {"two", "b"}}, -1 * kMs}},
             .seed = seed});
    EXPECT_EQ(lab.tune()["plan"], Json({{"one", "b"}, {"two", "b"}, {"tie", "a"}, {"loss", "a"}}));
    EXPECT_EQ(lab.count("comparisons WHERE purpose = 'bundle' AND site = 'loss'"), 1);
  }
}

TEST(Choices, AStallingVariantCannotHideBehindAGainElsewhere) {
  Lab lab({.sites = {{"large", {{"a", 6 * kMs}, {"b", 2 * kMs}}},
                     {"site", {{"old", 4 * kMs}, {"new", 3.7 * kMs}, {"steady", 3.9 * kMs}}}},
           .machine = kGpuLike});
  lab.world.disturb = [&](const TimedRun& run) { regular_stalls(8, 3)(run, lab.world); };
  const Json report = lab.tune();
  EXPECT_EQ(report["plan"], Json({{"large", "b"}, {"site", "steady"}}));
  EXPECT_NEAR(report["totals"]["speedup"].get<double>(), 10 / 5.9, 0.01);
}

TEST(Choices, ATuneSaysWhyAVariantThatLookedFasterLost) {
  const Json lost = trial(TwoVariants(0.98, regular_stalls(8, 3)).tune(), "site", "new");
  EXPECT_THAT(lost["reason"], HasSubstr("slow runs fall more on B"));
}

TEST(Choices, FreshTunesAgreeAtSmallSites) {
  Engine engine{.machine = kGpuLike};
  for (int i = 0; i < 6; ++i) {
    engine.sites.push_back({fmt::format("large-{}", i), {{"a", 1.3 * kMs}, {"b", 1.288 * kMs}}});
    engine.sites.push_back(
        {fmt::format("small-{}", i), {{"a", 0.03 * kMs}, {"b", 0.027 * kMs}, {"c", 0.031 * kMs}}});
  }
  engine.sites.push_back(
      {"tied", {{"slow", 0.075 * kMs}, {"x", 0.021 * kMs}, {"y", 0.02 * kMs}, {"z", 0.02 * kMs}}});
  for (engine.seed = 0; engine.seed < 10; ++engine.seed) {
    const Json plan = Lab(engine).tune({.seed = engine.seed})["plan"];
    for (int i = 0; i < 6; ++i) EXPECT_EQ(plan[fmt::format("small-{}", i)], "a");
    EXPECT_EQ(plan["tied"], "x");
  }
}

}  // namespace
}  // namespace abba::simulation
