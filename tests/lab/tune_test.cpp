#include <fmt/format.h>

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

using results::BitsPolicy;

void expect_covers(const Json& speedup, double truth) {
  EXPECT_LE(speedup["low"].get<double>(), truth);
  EXPECT_GE(speedup["high"].get<double>(), truth);
}

// The size and pace of a large model on a GPU: 15 sites of 5 variants, and runs of about 8 ms.
Engine large_engine(uint64_t seed) {
  Engine engine{.machine = {.noise = 0.002,
                            .instance_bias = 0.0005,
                            .prepare_seconds = 0.03,
                            .start_seconds = 2,
                            .profile_seconds = 0.5},
                .seed = seed};
  std::mt19937_64 layout(7);
  std::uniform_real_distribution<double> spread(0.88, 1.2);
  for (int i = 0; i < 15; ++i) {
    const double seconds = i < 6 ? 1.1 * kMs : 0.15 * kMs;
    const std::string site = fmt::format("site-{}", i);
    engine.sites.push_back({site,
                            {{"first", seconds},
                             {"second", seconds * spread(layout)},
                             {"third", seconds * spread(layout)},
                             {"full", seconds * (i < 6 ? 4 : 1.2), "scalar"},
                             {"chunked", seconds * (i < 6 ? 5 : 1.1), "scalar"}}});
    engine.plans["plain"][site] = "full";
    if (i % 5 == 0) engine.questions.push_back({"full against chunked", site, "full", "chunked"});
  }
  return engine;
}

double best_seconds(const Engine& engine) {
  double total = 0;
  for (const Site& site : engine.sites) {
    total += std::ranges::min(site.variants, {}, &Variant::seconds).seconds;
  }
  return total;
}

TEST(Tune, ChoosesTheFastestVariantWithTheBaselinesBits) {
  Lab lab(small_engine());
  const Json report = lab.tune();
  EXPECT_EQ(report["plan"], Json({{"gemv", "pipelined"}, {"norm", "tree-1024"}}));
  EXPECT_EQ(report["bit_exact"], true);
  expect_covers(report["speedup"], 10.0 / 9);
  EXPECT_NEAR(report["tokens_per_second"].get<double>(), 1000.0 / 9, 0.2);
  EXPECT_NEAR(report["roofline_fraction"].get<double>(), 4.0 / 9, 0.001);
  EXPECT_EQ(trial(report, "gemv", "pipelined")["status"], "chosen");
  EXPECT_EQ(trial(report, "gemv", "full")["status"], "slower");
  EXPECT_EQ(trial(report, "gemv", "tensor")["status"], "changes-bits");
  EXPECT_EQ(trial(report, "gemv", "tensor")["bit_exact"], false);
  EXPECT_EQ(lab.world.most_handles, 2U);
}

TEST(Tune, ReportsOtherClassesQuestionsAndNamedPlans) {
  const Json report = Lab(small_engine()).tune();
  ASSERT_EQ(report["class_winners"].size(), 2U);
  EXPECT_EQ(report["class_winners"][0]["variant"], "tensor");
  EXPECT_EQ(report["class_winners"][0]["against"], "pipelined");
  expect_covers(report["class_winners"][0]["speedup"], 9.0 / 7);

  const Json& question = report["questions"].at(0);
  expect_covers(question["speedup"], 9 / 8.8);
  EXPECT_EQ(question["bit_exact"], false);
  EXPECT_DOUBLE_EQ(question["achieved_occupancy_a"].get<double>(), 0.09);
  EXPECT_DOUBLE_EQ(question["achieved_occupancy_b"].get<double>(), 0.08);

  EXPECT_EQ(report["named_plans"].at(0)["a"], "plain");
  expect_covers(report["named_plans"][0]["speedup"], 11.0 / 9);
}

TEST(Tune, AnotherClassIsBitExactOnlyIfALongerDecodeAgrees) {
  Lab lab(small_engine());
  lab.world.rounding_hides_bits = true;
  lab.world.engine.sites[0].variants[3].true_numerics = "exact";
  const Json report = lab.tune({.bits = BitsPolicy::kTolerate});
  EXPECT_EQ(report["plan"], Json({{"gemv", "tensor"}, {"norm", "tree-256"}}));
  EXPECT_EQ(trial(report, "gemv", "tensor")["bit_exact"], true);
  EXPECT_EQ(trial(report, "norm", "tree-256")["bit_exact"], false);
  EXPECT_EQ(report["questions"].at(0)["bit_exact"], false);
  EXPECT_EQ(report["bit_exact"], false);
  EXPECT_EQ(lab.world.most_handles, 2U);
}

TEST(Tune, NeverTimesInAProcessThatHasProfiled) {
  Lab lab(small_engine());
  EXPECT_EQ(lab.tune()["kernels"].size(), 6U);
  EXPECT_EQ(lab.world.runs_after_a_profile, 0);
}

TEST(Tune, ToleratesOtherBitsOnlyAgainstAReference) {
  Lab lab(small_engine());
  const Json report = lab.tune({.bits = BitsPolicy::kTolerate});
  EXPECT_EQ(report["plan"], Json({{"gemv", "tensor"}, {"norm", "tree-256"}}));
  EXPECT_EQ(report["bit_exact"], false);
  EXPECT_EQ(lab.tune()["plan"]["gemv"], "pipelined") << "a stored reordering is no incumbent";

  lab.world.engine.has_reference = false;
  EXPECT_EQ(lab.tune({.bits = BitsPolicy::kTolerate})["plan"]["gemv"], "pipelined");
}

TEST(Tune, AWorkerWithoutBitsNeedsThemIgnored) {
  Lab lab(small_engine());
  lab.world.engine.verifies = false;
  EXPECT_THROW(lab.tune(), std::invalid_argument);
  const Json report = lab.tune({.bits = BitsPolicy::kIgnore});
  EXPECT_EQ(report["plan"]["gemv"], "tensor");
  EXPECT_TRUE(report["bit_exact"].is_null());
}

TEST(Tune, KeepsToPinsAndSites) {
  Lab lab(small_engine());
  const Json pinned = lab.tune({.pins = {{"gemv", "chunked"}}});
  EXPECT_EQ(pinned["plan"]["gemv"], "chunked");
  expect_covers(pinned["speedup"], 10.0 / 11);
  EXPECT_EQ(lab.tune({.sites = {"norm"}, .bits = BitsPolicy::kTolerate})["plan"],
            Json({{"gemv", "full"}, {"norm", "tree-256"}}));
  EXPECT_THROW(lab.tune({.pins = {{"gemv", "tensor"}}}), std::invalid_argument);
}

TEST(Tune, AnIdleSiteIsTimedOnlyWhereItRuns) {
  Engine engine = small_engine();
  engine.sites.push_back({"fusion", {{.name = "on", .seconds = kMs, .idles = "norm"}, {"off", 0}}});
  Lab lab(engine);
  const Json report = lab.tune();
  expect_covers(trial(report, "norm", "tree-256")["speedup"], 9 / 8.8);
  EXPECT_THAT(trial(report, "norm", "tree-256")["reason"], HasSubstr("fusion=off"));
  EXPECT_EQ(report["plan"]["fusion"], "on");
  EXPECT_EQ(report["questions"].at(0)["message"], "the site is idle in every named plan");

  lab.world.engine.plans["plain"]["fusion"] = "off";
  const Json question = lab.tune()["questions"].at(0);
  expect_covers(question["speedup"], 11 / 10.8);
  EXPECT_FALSE(question["achieved_occupancy_b"].is_null());

  lab.world.engine.sites[1].variants[1].seconds = 0.5 * kMs;
  EXPECT_EQ(lab.tune({.bits = BitsPolicy::kTolerate})["plan"]["fusion"], "off");
}

TEST(Tune, RevisitsASiteAfterAnotherChanges) {
  Lab lab({.sites = {{"big", {{"a", 8 * kMs}, {"b", 8.2 * kMs}}},
                     {"small", {{"c", 2 * kMs}, {"d", 1.9 * kMs}}}},
           .interactions = {{{{"big", "b"}, {"small", "d"}}, -0.5 * kMs}}});
  EXPECT_EQ(lab.tune()["plan"], Json({{"big", "b"}, {"small", "d"}}));
}

TEST(Tune, FindsVariantsThatGainOnlyTogether) {
  Lab lab({.sites = {{"one", {{"a", 5 * kMs}, {"b", 5.2 * kMs}}},
                     {"two", {{"c", 5 * kMs}, {"d", 5.2 * kMs}}}},
           .interactions = {{{{"one", "b"}, {"two", "d"}}, -1 * kMs}}});
  EXPECT_EQ(lab.tune()["plan"], Json({{"one", "b"}, {"two", "d"}}));
}

TEST(Tune, RacesTheWholeDefaultPlanFirstWhenItStartsElsewhere) {
  Engine engine{.interactions = {{{}, -2 * kMs}}};
  for (int i = 0; i < 6; ++i) {
    const std::string site = fmt::format("site-{}", i);
    engine.sites.push_back({site, {{"chained", 1.1 * kMs}, {"alone", kMs}}});
    engine.interactions[0].plan[site] = "chained";
    engine.plans["plain"][site] = "alone";
  }
  Lab lab(engine);
  const Json report = lab.tune({.baseline = "plain"});
  EXPECT_EQ(report["plan"], Json(engine.interactions[0].plan));
  EXPECT_EQ(lab.count("comparisons WHERE id = 1 AND name_b = 'plan default'"), 1);
  expect_covers(trial(report, "site-0", "alone")["speedup"], 4.6 / 6.5);
  EXPECT_EQ(lab.tune({.start = "plain", .pins = {{"site-0", "alone"}}})["plan"],
            Json(engine.plans["plain"]));
}

TEST(Tune, BundlesGainsTooSmallToCountAlone) {
  Engine engine;
  for (int i = 0; i < 10; ++i) {
    engine.sites.push_back(
        {fmt::format("site-{}", i), {{"a", kMs}, {fmt::format("b{}", i), 0.988 * kMs}}});
  }
  EXPECT_GT(Lab(engine).tune()["speedup"]["low"].get<double>(), 1.007);
}

TEST(Tune, AStoredChoiceTakesTwiceTheThresholdToDisplace) {
  Lab lab({.sites = {{"site", {{"a", 10 * kMs}, {"b", 9 * kMs}, {"c", 11 * kMs}}}}});
  ASSERT_EQ(lab.tune({.threshold = 0.01})["plan"]["site"], "b");
  lab.world.engine.sites[0].variants[2].seconds = 9 * kMs / 1.015;
  EXPECT_EQ(lab.tune({.threshold = 0.01})["plan"]["site"], "b");
  lab.world.engine.sites[0].variants[2].seconds = 9 * kMs / 1.025;
  EXPECT_EQ(lab.tune({.threshold = 0.01})["plan"]["site"], "c");
}

TEST(Tune, AFailedConfirmationRestoresTheIncumbent) {
  Lab lab({.sites = {{"site", {{"a", 10 * kMs}, {"b", 9 * kMs}}}}});
  lab.world.on_request = [&](std::string_view) {
    if (lab.count("comparisons WHERE purpose = 'confirmation'") > 0) {
      lab.world.engine.sites[0].variants[1].seconds = 10 * kMs;
    }
  };
  const Json report = lab.tune();
  EXPECT_EQ(report["plan"]["site"], "a");
  EXPECT_EQ(trial(report, "site", "a")["status"], "chosen");
  EXPECT_EQ(trial(report, "site", "b")["status"], "inconclusive");
  EXPECT_THAT(report["restored"], HasSubstr("did not confirm"));
}

TEST(Tune, ALargeModelConvergesWithAnIntervalHashAndProfileForEveryVariant) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    Lab lab(large_engine(seed));
    const Json report = lab.tune({.seed = seed});
    const double excess = lab.world.true_seconds(report["plan"]) / best_seconds(lab.world.engine);
    fmt::print("{:.1f} simulated seconds, {:.4f} of the best plan's time\n", lab.world.clock,
               excess);
    EXPECT_EQ(report["ending"], "converged");
    EXPECT_LT(lab.world.clock, 90);
    EXPECT_LT(excess, 1.005);
    ASSERT_EQ(report["trials"].size(), 75U);
    for (const Json& row : report["trials"]) {
      EXPECT_TRUE(row["status"] == "chosen" || row["speedup"]["low"].is_number()) << row;
      EXPECT_TRUE(row["bits"].is_string() && row["achieved_occupancy"].is_number()) << row;
    }
    EXPECT_EQ(lab.tune({.seed = seed + 1})["plan"], report["plan"]);
  }
}

TEST(Tune, FindsTheBestPlanFromPlain) {
  Lab lab(large_engine(1));
  const Json report = lab.tune({.baseline = "plain", .bits = BitsPolicy::kTolerate});
  EXPECT_LT(lab.world.true_seconds(report["plan"]) / best_seconds(lab.world.engine), 1.01);
}

TEST(Tune, ABudgetIsKeptAndSpentWhereTheTimeIs) {
  Engine engine = large_engine(1);
  std::reverse(engine.sites.begin(), engine.sites.end());
  Lab lab(engine);
  const Json report = lab.tune({.budget = 30});
  EXPECT_LT(lab.world.clock, 31);
  EXPECT_EQ(report["ending"], "budget");
  EXPECT_GT(report["speedup"]["low"].get<double>(), 1);
  EXPECT_EQ(lab.count("comparisons WHERE purpose = 'trial' AND site = 'site-14'"), 0);
}

TEST(Tune, ABudgetTooShortToSearchStillGivesAPlan) {
  const Json report = Lab(small_engine()).tune({.budget = 0.001});
  EXPECT_EQ(report["plan"]["gemv"], "full");
  EXPECT_EQ(report["untried"], 4);
  EXPECT_TRUE(report["tokens_per_second"].is_number());
}

TEST(Tune, MaxVariantsIsKept) {
  const Json report = Lab(large_engine(1)).tune({.max_variants = 6});
  EXPECT_EQ(report["ending"], "max-variants");
  EXPECT_EQ(report["untried"], 60 - 6);
  EXPECT_EQ(report["kernels"].size(), 15U + 6);
}

TEST(Tune, SpoiledBlocksAreKeptAndNotCounted) {
  Lab lab(small_engine());
  lab.world.engine.machine.spoiled = 0.1;
  const Json report = lab.tune();
  expect_covers(report["speedup"], 10.0 / 9);
  EXPECT_LT(report["speedup"]["high"].get<double>(), 1.12);
  EXPECT_GT(report["spoiled_blocks"], 20);
  EXPECT_EQ(lab.count("samples WHERE seconds > 0.013 AND spoiled IS NULL"), 0);

  lab.world.engine.machine.spoiled = 1;
  EXPECT_THAT([&] { lab.tune(); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("throttled")));
  EXPECT_EQ(lab.count("runs WHERE state = 'failed'"), 1);
}

TEST(Tune, SamplesAreStoredInMirroredBlocks) {
  Lab lab(small_engine());
  lab.tune();
  const Json orders = lab.database.query(
      "SELECT group_concat(arm, '') AS arms FROM (SELECT * FROM samples WHERE replicate_id IN "
      "(SELECT id FROM replicates WHERE comparison_id = 1) ORDER BY replicate_id, block, position) "
      "GROUP BY replicate_id LIMIT 2");
  EXPECT_EQ(orders, Json::parse(R"([{"arms": "abbabaab"}, {"arms": "baababba"}])"));
}

TEST(Tune, ResumingMeasuresNothingTwice) {
  Lab whole(small_engine());
  const Json expected = whole.tune();

  Lab lab(small_engine());
  lab.world.on_request = [&](std::string_view op) {
    if (op == "run" && lab.world.runs == whole.world.runs / 2) throw base::Interrupted(2);
  };
  EXPECT_THROW(lab.tune(), base::Interrupted);
  EXPECT_EQ(lab.count("runs WHERE state = 'interrupted'"), 1);
  lab.world.on_request = [](std::string_view) {};

  lab.world.engine.sites[0].variants[1].fingerprint = "edited";
  EXPECT_THROW(lab.tune({.resume = 1}), std::invalid_argument);
  lab.world.engine = small_engine();
  const Json report = lab.tune({.resume = 1});
  EXPECT_EQ(report["run"], 1);
  EXPECT_EQ(report["plan"], expected["plan"]);
  EXPECT_LT(lab.world.runs, whole.world.runs * 11 / 10);
}

TEST(Tune, NoPlanIsRacedAgainstItself) {
  Lab kept(
      {.sites = {{"gemv", {{"full", 8 * kMs}, {"chunked", 9 * kMs}}}}, .plans = {{"plain", {}}}});
  const Json report = kept.tune();
  EXPECT_EQ(kept.count("comparisons WHERE plan_a = plan_b AND replicates > 0"), 0);
  EXPECT_EQ(kept.count("raw_samples WHERE purpose = 'single-runs' AND arm = 'b'"), 32);
  EXPECT_EQ(report["named_plans"][0]["speedup"]["estimate"], 1);
  EXPECT_NEAR(report["tokens_per_second"], 125, 0.5);
  EXPECT_LT(report["speed_range"]["slowest"], report["tokens_per_second"]);
  EXPECT_GT(report["speed_range"]["fastest"], report["tokens_per_second"]);
}

}  // namespace
}  // namespace abba::simulation
