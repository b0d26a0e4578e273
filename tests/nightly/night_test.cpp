#include <csignal>

#include "tests/nightly/night_fixture.hpp"
#include "tuner/jobs/nightly/program.hpp"

namespace abba::simulation {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using Night = NightTest;

double estimate(const Json& row) { return row["speedup"]["estimate"]; }
std::string error_of(const Json& row) { return results::text_or_empty(row["error"]); }

TEST_F(Night, ThreeNightsThatEachLoseAThirdOfAPercentAreCaughtByTheReference) {
  const std::string pinned = commit(engine());
  write_night({{"ref", "HEAD"}, {"reference", pinned}});
  EXPECT_THAT(findings_of(night(0)), IsEmpty());

  std::string last = pinned;
  for (int number = 1; number <= 3; ++number) {
    SCOPED_TRACE(number);
    const std::string tonight = commit(engine(std::pow(1.003, number)));
    const Json report = night(number == 1 ? 0 : 1);
    const Json& comparisons = report["cells"][0]["comparisons"];
    EXPECT_EQ(comparisons[0]["verdict"], "same");
    EXPECT_EQ(comparisons[0]["from_commit"], std::exchange(last, tonight));
    EXPECT_NEAR(estimate(comparisons[0]), 1 / 1.003, 0.0005);
    EXPECT_NEAR(estimate(comparisons[1]), std::pow(1.003, -number), 0.0005);
    if (number == 1) continue;
    ASSERT_THAT(findings_of(report), ElementsAre("regression against reference"));
    EXPECT_EQ(report["findings"][0]["from_commit"], pinned);
    EXPECT_EQ(report["findings"][0]["to_commit"], tonight);
    EXPECT_THAT(abba("show " + report["run"].dump()).out,
                HasSubstr(pinned.substr(0, 12) + ".." + tonight.substr(0, 12)));
  }
}

TEST_F(Night, AChosenVariantThatSlowsIsARegressionThoughTheTunerLeavesIt) {
  const std::string before = commit(engine());
  write_night({{"ref", "HEAD"}, {"reference", before}});
  night(0);
  Engine slowed = engine();
  slowed.sites[0].variants[1].seconds = 12 * kMs;
  commit(slowed);

  const Json report = night(1);
  ASSERT_THAT(findings_of(report),
              ElementsAre("regression against last-night", "regression against reference",
                          "changed-choice against last-night"));
  EXPECT_NEAR(estimate(report["findings"][0]), 0.9, 0.001);
  EXPECT_EQ(report["findings"][0]["from_commit"], before);
  EXPECT_EQ(report["findings"][2]["was"], "pipelined");
  EXPECT_EQ(report["findings"][2]["now"], "full");
  EXPECT_THAT(findings_of(night(1)), ElementsAre("regression against reference"));
}

TEST_F(Night, ACommitWithoutAVerdictDoesNotBecomeTheBase) {
  const std::string good = commit(engine());
  write_night({{"ref", "HEAD"}});
  night(0);

  commit(engine(1.2));
  write_night({{"ref", "HEAD"}, {"last_night", {{"worker", "exit 5"}}}});
  EXPECT_THAT(findings_of(night(3)), IsEmpty());

  write_night({{"ref", "HEAD"}, {"last_night", {{"worker", simulator(engine(1.2), "same.json")}}}});
  night(0);
  // As if that night had been allowed to pass undecided.
  query("UPDATE comparisons SET verdict = 'inconclusive', low = 0.9 WHERE purpose = 'compare'");

  const std::string slower = commit(engine(1.2));
  write_night({{"ref", "HEAD"}});
  const Json report = night(1);
  EXPECT_EQ(report["findings"][0]["kind"], "regression");
  EXPECT_EQ(report["findings"][0]["from_commit"], good);
  EXPECT_EQ(night(0)["cells"][0]["comparisons"][0]["from_commit"], slower);
}

TEST_F(Night, AnUndecidedComparisonGetsTheTimeThatIsLeftAndMayBeAccepted) {
  // Every run reads as 10 ms, which says little of a change of 0.5%.
  const std::string coarse = simulator(
      {.sites = {{"gemv", {{"full", 10 * kMs}}}}, .machine = {.noise = 0, .instance_bias = 0}});
  write_night({{"worker", coarse}, {"reference", {{"worker", coarse}}}, {"min_replicates", 5}});
  const Json report = night(3);
  ASSERT_THAT(findings_of(report), ElementsAre("undecided against reference"));
  EXPECT_THAT(report["findings"][0]["message"], HasSubstr("a regression of up to"));
  EXPECT_EQ(query("SELECT replicates FROM comparisons WHERE purpose = 'compare'"),
            Json::parse(R"([{"replicates": 5}, {"replicates": 5}])"));
  EXPECT_THAT(findings_of(night(0, "--undecided pass")),
              ElementsAre("undecided against reference"));
}

TEST_F(Night, RefreshesTheDashboard) {
  const std::string worker = simulator(engine());
  write_night({{"worker", worker}});
  night(0);
  EXPECT_TRUE(std::filesystem::exists(folder_ / "abba-report/index.html"));

  write_night({{"worker", worker}, {"report", "site"}});
  night(0);
  EXPECT_TRUE(std::filesystem::exists(folder_ / "site/index.html"));

  write_night({{"worker", worker}, {"report", "engine.json"}});
  EXPECT_EQ(night(3)["state"], "complete");
}

TEST_F(Night, ASlowerMachineIsNoRegression) {
  write_night({{"worker", simulator(engine())}, {"last_night", {{"worker", simulator(engine())}}}});
  night(0);
  simulator(engine(1.2));
  const Json report = night(0);
  EXPECT_THAT(findings_of(report), IsEmpty());
  EXPECT_EQ(report["cells"][0]["comparisons"][0]["verdict"], "same");
}

TEST_F(Night, ChangedBitsFailUnlessTolerated) {
  Engine reordered = engine();
  for (Variant& variant : reordered.sites[0].variants) variant.numerics = "reordered";
  Json keys = {{"worker", simulator(engine())},
               {"reference", {{"worker", simulator(engine(), "old.json")}}}};
  write_night(keys);
  const Json first = night(0);
  simulator(reordered);

  const Json second = night(1);
  EXPECT_THAT(findings_of(second), UnorderedElementsAre("changed-bits against last-night",
                                                        "changed-bits against reference"));
  for (const Json& finding : second["findings"]) {
    EXPECT_EQ(finding["was"], first["cells"][0]["bits"]);
    EXPECT_EQ(finding["now"], second["cells"][0]["bits"]);
  }
  keys["bits"] = "tolerate";
  write_night(keys);
  EXPECT_THAT(findings_of(night(0)), ElementsAre("changed-bits against reference"));
}

TEST_F(Night, BitsThatOnlyALongerDecodeShowsAreAFindingWithoutHashes) {
  Engine reordered = engine();
  for (Variant& variant : reordered.sites[0].variants) variant.numerics = "reordered";
  write_night({{"worker", simulator(reordered) + " --hide-bits"},
               {"reference", {{"worker", simulator(engine(), "old.json") + " --hide-bits"}}}});
  const Json report = night(1);
  ASSERT_THAT(findings_of(report), ElementsAre("changed-bits against reference"));
  EXPECT_THAT(report["findings"][0].value("message", ""), HasSubstr("longer decode"));
  EXPECT_EQ(report["findings"][0]["was"], nullptr);
}

TEST_F(Night, OtherBitsThanLastNightsAreToleratedOnlyWithAReference) {
  write_night({{"worker", simulator(engine())}, {"bits", "tolerate"}});
  night(0);
  for (const bool has_reference : {true, false}) {
    Engine reordered = engine();
    reordered.has_reference = has_reference;
    for (Variant& variant : reordered.sites[0].variants) {
      variant.numerics = has_reference ? "reordered" : "reordered again";
    }
    simulator(reordered);
    EXPECT_THAT(findings_of(night(has_reference ? 0 : 1)),
                ElementsAre("changed-bits against last-night"));
  }
}

TEST_F(Night, ItsTableIsCheckedOnTheCheckpointThatWasTuned) {
  // Like a real engine, it needs the path, and calls its workload something else.
  write("toy.gguf", "");
  write("worker.sh",
        fmt::format(R"(read -r line; case $line in *toy.gguf*) ;; *) exit 9;; esac; )"
                    R"({{ printf '%s\n' "$line"; cat; }} | {} | sed -u 's/[^"]*toy.gguf/toy/')",
                    simulator(engine())));
  write_night({{"worker", "sh worker.sh"}, {"matrix", {{"model", "toy.gguf"}}}});
  EXPECT_EQ(night(0)["cells"][0]["workload"], "toy");
  ASSERT_EQ(abba("dispatch --output table.json").status, 0);
  const Outcome checked = abba("dispatch check table.json --worker 'sh worker.sh'");
  EXPECT_EQ(checked.status, 0) << checked.err;
}

TEST_F(Night, AWrongBaselineFailsTheGate) {
  Engine broken = engine();
  broken.sites[0].variants[0].flaw = Flaw::kNan;
  write_night({{"worker", simulator(broken)}});
  EXPECT_THAT(findings_of(night(1)), ElementsAre("wrong against last-night"));
}

TEST_F(Night, AReferenceRunsThePlanThatItIsGiven) {
  write("old plan.json", R"({"gemv": "full"})");
  write_night({{"worker", simulator(engine())},
               {"reference", {{"worker", simulator(engine())}, {"plan", "old plan.json"}}}});
  const Outcome outcome =
      Abba("/", fmt::format("nightly {0}/nightly.json --json --db {0}/abba.db", folder_.string()))
          .finish();
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_NEAR(estimate(outcome.json()["cells"][0]["comparisons"][1]), 10.0 / 9, 0.001);
}

TEST_F(Night, AFailedCellStopsNoOtherAndIsAllThatResumes) {
  // Exits when it is asked for four experts, until the file `mended` exists.
  const std::string worker = fmt::format(
      R"(read -r line; case $line in *'"experts":4'*) test -e mended || exit 9;; esac; )"
      R"({{ printf '%s\n' "$line"; cat; }} | {})",
      simulator(engine()));
  write_night({{"worker", worker}, {"matrix", {{"extra", {{"experts", {2, 4, 8}}}}}}});
  const Json first = night(3);
  EXPECT_EQ(first["state"], "failed");
  EXPECT_THAT(error_of(first["cells"][1]), HasSubstr("status 9"));
  EXPECT_EQ(first["cells"][2]["plan"]["gemv"], "pipelined");
  EXPECT_THAT(abba("show 1").out, HasSubstr("experts 4"));

  write("mended", "");
  const Json second = night(0, "--resume");
  EXPECT_EQ(second["run"], first["run"]);
  EXPECT_EQ(second["cells"][0], first["cells"][0]);
  EXPECT_EQ(second["cells"][1]["plan"]["gemv"], "pipelined");
  EXPECT_EQ(query("SELECT * FROM runs WHERE state = 'complete'").size(), 4U);
  EXPECT_NE(night(0, "--resume")["run"], first["run"]);
}

TEST_F(Night, AnInterruptedNightResumesAtItsCommit) {
  Engine hanging = engine();
  hanging.sites[0].variants.push_back({"stuck", kMs, "exact", Flaw::kHang});
  const std::string begun = commit(hanging);
  write_night({{"ref", "HEAD"}, {"timeout", "10m"}});
  Abba running(folder_, "nightly nightly.json");
  ASSERT_TRUE(running.wait_for_error_text("tuning"));
  running.signal(SIGTERM);
  EXPECT_EQ(running.finish().status, 128 + SIGTERM);

  commit(engine());
  write_night({{"ref", "HEAD"}, {"timeout", "10m"}});
  Abba resumed(folder_, "nightly nightly.json --resume");
  ASSERT_TRUE(resumed.wait_for_error_text("run 2: tuning"));
  resumed.signal(SIGKILL);
  EXPECT_THAT(resumed.finish().err, HasSubstr(begun.substr(0, 12)));
  EXPECT_EQ(query("SELECT * FROM runs").size(), 2U);
  EXPECT_EQ(query("SELECT git_commit FROM nights")[0]["git_commit"], begun);
}

TEST_F(Night, AFailedBuildIsRecorded) {
  const std::string broken = commit(engine(), "exit 7");
  write_night({{"ref", "HEAD"}});
  EXPECT_THAT(error_of(night(3)["cells"][0]), HasSubstr("HEAD failed to build"));

  commit(engine());
  write_night({{"ref", "HEAD"}, {"reference", broken}});
  const Json cell = night(3)["cells"][0];
  EXPECT_THAT(error_of(cell), HasSubstr("against the reference"));
  EXPECT_EQ(cell["plan"]["gemv"], "pipelined");

  write_night({{"ref", "HEAD"}, {"reference", "no-such-tag"}});
  expect_refusal("nightly nightly.json", "no-such-tag");
}

TEST_F(Night, AReferenceThatDoesNotStartIsAFailedRun) {
  write_night({{"worker", simulator(engine())}, {"reference", {{"worker", "exit 5"}}}});
  EXPECT_THAT(error_of(night(3)["cells"][0]), HasSubstr("status 5"));
  EXPECT_EQ(abba("show 3 --json").json()["state"], "failed");
}

TEST_F(Night, CellsThatGetNoTimeFail) {
  write_night({{"worker", simulator(engine())}, {"matrix", {{"batch", {1, 2}}}}});
  const Json report = night(3, "--budget 0.001ms");
  EXPECT_THAT(error_of(report["cells"][1]), HasSubstr("budget ran out"));
  EXPECT_EQ(query("SELECT * FROM runs").size(), 1U);
}

TEST_F(NightTest, UndecidedPassDoesNotAcceptTooFewReplicates) {
  const std::string worker = simulator(engine());
  write_night({{"worker", worker}});
  night(0);
  write_night({{"worker", worker},
               {"reference", {{"worker", worker}}},
               {"min_replicates", 100'000},
               {"budget", "4s"}});
  const Json findings = night(3, "--undecided pass")["findings"];
  EXPECT_THAT(findings.at(0)["message"], HasSubstr("short of --min-replicates"));
}

}  // namespace
}  // namespace abba::simulation
