// Faults that come only now and then, and runs that are resumed after something has changed.

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

using results::Status;

// `quick` is the only gain, and the second site is innocent.
Engine two_sites() {
  return {.sites = {{"one", {{"sound", 8 * kMs}, {"quick", 7 * kMs}}},
                    {"two", {{"first", 2 * kMs}, {"second", 2.1 * kMs}, {"third", 2.2 * kMs}}}},
          .plans = {{"plain", {{"two", "third"}}}}};
}

// Each worker dies once it has run `quick` so many times.
void crash_after(World& world, int runs) {
  world.on_run = [&world, runs,
                  by_worker = std::map<int64_t, int>()](const sdk::Plan& plan) mutable {
    if (plan.at("one") == "quick" && ++by_worker[world.starts] > runs) {
      throw tuner::Fault(Status::kCrashed, "died");
    }
  };
}

TEST(Faults, AVariantThatCrashesNowAndThenIsNeverChosenAndNoOtherIsBlamed) {
  for (const bool stored : {false, true}) {
    for (int runs = 1; runs < 240; runs += 7) {
      SCOPED_TRACE(testing::Message() << "stored " << stored << ", after " << runs);
      Lab lab(two_sites());
      if (stored) lab.tune();
      crash_after(lab.world, runs);
      const Json report = lab.tune();
      if (lab.count("faults") == 0) continue;
      EXPECT_EQ(report["plan"], Json({{"one", "sound"}, {"two", "first"}}));
      EXPECT_EQ(trial(report, "one", "quick")["status"], "crashed");
      EXPECT_EQ(lab.count("trials WHERE status = 'crashed'"), 1);
      EXPECT_EQ(report["speedup"]["estimate"], 1);
    }
  }
}

TEST(Faults, OneCrashAfterTheConfirmationStillCostsThePlan) {
  Lab lab(two_sites());
  lab.world.on_run = [&](const sdk::Plan& plan) {
    if (plan.at("one") == "quick" && lab.count("comparisons WHERE purpose = 'named-plan'") > 0) {
      throw tuner::Fault(Status::kTimedOut, "hung");
    }
  };
  const Json report = lab.tune();
  EXPECT_EQ(report["plan"]["one"], "sound");
  EXPECT_EQ(report["restored"], "the plan faulted: hung");
  ASSERT_EQ(report["named_plans"].size(), 1U);
  EXPECT_NEAR(report["named_plans"][0]["speedup"]["estimate"].get<double>(), 1.02, 0.003);
}

TEST(Faults, AChallengerThatBringsTheIncumbentDownDoesNotCostThePlan) {
  Lab lab(two_sites());
  int64_t harmed_worker = 0;
  lab.world.on_run = [&](const sdk::Plan& plan) {
    if (plan.at("two") == "second") {
      harmed_worker = lab.world.starts;
    } else if (harmed_worker == lab.world.starts) {
      throw tuner::Fault(Status::kCrashed, "overwritten");
    }
  };
  const Json report = lab.tune();
  EXPECT_EQ(report["plan"]["one"], "quick");
  EXPECT_EQ(trial(report, "two", "second")["status"], "crashed");
  EXPECT_EQ(lab.count("faults WHERE arm = 'a' AND excused"), 2);
}

TEST(Faults, APinnedPlanThatCrashesCannotBeMeasured) {
  Lab lab(two_sites());
  crash_after(lab.world, 10);
  EXPECT_THAT(
      [&] {
        lab.tune({.pins = {{"one", "quick"}}});
      },
      testing::ThrowsMessage<std::runtime_error>(HasSubstr("--pin")));
}

TEST(Faults, AFatalVerificationIsNotTakenForALackOfBits) {
  Lab lab(two_sites());
  lab.world.on_request = [](std::string_view op) {
    if (op == "verify") throw sdk::Failure(sdk::FailureKind::kFatal, "illegal access");
  };
  EXPECT_THAT([&] { lab.tune(); }, testing::ThrowsMessage<tuner::Fault>(HasSubstr("illegal")));
}

TEST(Resume, AMendedBaselineIsVerifiedAgain) {
  Lab lab(two_sites());
  lab.world.engine.sites[0].variants[0].flaw = Flaw::kNan;
  EXPECT_THROW(lab.tune(), tuner::GateFailed);
  lab.world.engine = two_sites();
  EXPECT_EQ(lab.tune({.resume = 1})["plan"]["one"], "quick");
}

TEST(Resume, AnotherThreadCountIsAnotherRun) {
  Lab lab(two_sites());
  lab.world.on_run = [&](const sdk::Plan&) {
    if (lab.world.runs == 50) throw base::Interrupted(2);
  };
  EXPECT_THROW(lab.tune(), base::Interrupted);
  lab.world.on_run = [](const sdk::Plan&) {};
  lab.world.engine.environment["threads"] = "4";
  EXPECT_THAT([&] { lab.tune({.resume = 1}); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("thread count")));
  EXPECT_EQ(lab.tune({.resume = 1, .may_start_anew = true})["run"], 2);
}

TEST(Resume, TimeIsStoredAsItIsSpent) {
  Lab lab(two_sites());
  double lag = 0;
  lab.world.on_run = [&](const sdk::Plan&) {
    if (lab.world.runs != 200) return;
    lag = lab.world.clock -
          lab.database.query("SELECT seconds FROM runs")[0]["seconds"].get<double>();
  };
  const Json report = lab.tune();
  EXPECT_GT(lag, 0);
  EXPECT_LT(lag, 0.3) << "a kill would lose more than one replicate's time";
  EXPECT_NEAR(report["seconds"].get<double>(), lab.world.clock, 1e-6);
}

}  // namespace
}  // namespace abba::simulation
