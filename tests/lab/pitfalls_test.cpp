// Ways in which tuners go wrong. Identical code labelled fast or slow is in error_rates_test.cpp,
// and half-written or unversioned caches are in survival_test.cpp and formats_test.cpp.

#include <fmt/format.h>

#include "tests/lab/support.hpp"
#include "tuner/jobs/compare.hpp"

namespace abba::simulation {
namespace {

using results::BitsPolicy;

TEST(Pitfalls, TheWinnerInIsolationLosesInsideTheModel) {
  Lab lab({.sites = {{"gemv",
                      {{"default", 10 * kMs},
                       {.name = "tempting", .seconds = 11.5 * kMs, .isolated_seconds = 5 * kMs},
                       {.name = "good", .seconds = 9.5 * kMs, .isolated_seconds = 12 * kMs}}}}});
  const Json report = lab.tune();
  EXPECT_EQ(report["plan"]["gemv"], "good");
  EXPECT_LT(trial(report, "gemv", "tempting")["step_seconds"],
            trial(report, "gemv", "good")["step_seconds"]);
}

TEST(Pitfalls, NearTiesDoNotFlipBetweenRuns) {
  Engine engine{.machine = kRoughMachine};
  for (int i = 0; i < 8; ++i) {
    engine.sites.push_back(
        {fmt::format("site-{}", i),
         {{"slow", 1.4 * kMs}, {"x", kMs}, {"y", 1.001 * kMs}, {"z", 0.999 * kMs}}});
  }
  Lab lab(engine);
  const Json first = lab.tune()["plan"];
  for (const Json& variant : first) EXPECT_NE(variant, "slow");
  for (uint64_t seed = 1; seed <= 10; ++seed) EXPECT_EQ(lab.tune({.seed = seed})["plan"], first);
}

TEST(Pitfalls, AStoredChoiceIsReusedOnlyWhileItsWholeKeyMatches) {
  using Change = std::function<void(Engine&, tuner::TuneRequest&)>;
  const auto start_after = [](const Change& change) {
    Lab lab(small_engine());
    lab.tune();
    tuner::TuneRequest request{.max_variants = 0};
    change(lab.world.engine, request);
    return lab.tune(request)["plan"]["gemv"];
  };
  EXPECT_EQ(start_after([](Engine& e, auto&) { e.environment["commit"] = "next"; }), "pipelined");
  for (const Change& change :
       std::vector<Change>{[](Engine&e, auto&) { e.environment["device"] = "another"; },
                           [](Engine&e, auto&) { e.environment["driver"] = "2"; },
                           [](Engine&e, auto&) { e.environment["threads"] = "2"; },
                           [](Engine&e, auto&) { e.sites[0].variants[2].fingerprint = "edited"; },
                           [](Engine&e, auto&) { e.sites[0].variants[2].name = "renamed"; },
                           [](Engine&, auto&request) { request.cell.model = "another"; },
                           [](Engine&, auto&request) { request.cell.phase = "prefill"; },
                           [](Engine&, auto&request) { request.cell.batch = 2; },
                           [](Engine&, auto&request) { request.cell.context = 1024; },
                           [](Engine&, auto&request) { request.cell.sampling = "seeded"; },
                           [](Engine&, auto&request) { request.cell.extra["key"] = 1; },
                           [](Engine&, auto&request) { request.fresh = true; }}) {
    EXPECT_EQ(start_after(change), "full");
  }
}

TEST(Pitfalls, TheOrderOfPreparingDecidesNothing) {
  Lab lab(
      {.sites = {{"site", {{"a", 8 * kMs}}}}, .machine = {.drift = 0.03, .second_instance = 0.02}});
  tuner::Host host = lab.world.host();
  const Json report = json_of(
      tuner::calibrate(host, lab.database, {.worker = lab.world.source(), .comparisons = 20}));
  EXPECT_EQ(report["comparisons"].size(), 20U);
  EXPECT_EQ(report["false_verdicts"], 0);
}

TEST(Pitfalls, TheOrderOfVariantsDecidesNothing) {
  Engine engine{
      .sites = {{"site", {{"a", 10 * kMs}, {"b", 9.8 * kMs}, {"c", 9.5 * kMs}, {"d", 10.2 * kMs}}}},
      .machine = kRoughMachine};
  auto& variants = engine.sites[0].variants;
  const auto by_name = [](const Variant& a, const Variant& b) { return a.name < b.name; };
  do {
    EXPECT_EQ(Lab(engine).tune()["plan"]["site"], "c");
  } while (std::next_permutation(variants.begin() + 1, variants.end(), by_name));
}

TEST(Pitfalls, AnIllegalAccessBreaksNoLaterVariant) {
  Engine engine = small_engine();
  engine.sites[0].variants.push_back({"wild", kMs, "exact", Flaw::kIllegalAccess});
  engine.sites[0].variants.push_back({"greedy", kMs, "exact", Flaw::kNoMemory});
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const Json report = Lab(engine).tune({.seed = seed});
    EXPECT_EQ(report["plan"]["gemv"], "pipelined");
    EXPECT_EQ(trial(report, "gemv", "wild")["status"], "crashed");
    EXPECT_EQ(trial(report, "gemv", "greedy")["status"], "failed");
    EXPECT_EQ(trial(report, "gemv", "chunked")["status"], "slower");
  }
}

TEST(Pitfalls, JitterCannotChangeTheOutputs) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Lab lab({.sites = {{"site", {{"a", 8 * kMs, "one"}, {"b", 7.9 * kMs, "two"}}}},
             .machine = kRoughMachine,
             .seed = seed});
    const Json report = lab.tune();
    EXPECT_EQ(report["plan"]["site"], "a");
    EXPECT_EQ(report["bit_exact"], true);
  }
}

TEST(Pitfalls, NoVariantIsChosenWithoutItsOutputBeingChecked) {
  Lab lab({.sites = {{"site",
                      {{"sound", 8 * kMs},
                       {"nan", kMs, "exact", Flaw::kNan},
                       {"inaccurate", kMs, "other", Flaw::kOutOfTolerance},
                       {"racy", kMs, "other", Flaw::kRace},
                       {"liar", kMs, "exact", Flaw::kNone, "other"}}}}});
  for (const BitsPolicy bits : {BitsPolicy::kKeep, BitsPolicy::kTolerate}) {
    const Json report = lab.tune({.bits = bits});
    EXPECT_EQ(report["plan"]["site"], "sound");
    for (const char* wrong : {"nan", "inaccurate", "racy"}) {
      EXPECT_EQ(trial(report, "site", wrong)["status"], "wrong") << wrong;
    }
    EXPECT_THAT(trial(report, "site", "liar")["reason"], HasSubstr("breaks the promise"));
  }
}

TEST(Pitfalls, AWrongBaselineFailsTheGate) {
  EXPECT_THROW(Lab({.sites = {{"site", {{"nan", kMs, "exact", Flaw::kNan}}}}}).tune(),
               tuner::GateFailed);
}

}  // namespace
}  // namespace abba::simulation
