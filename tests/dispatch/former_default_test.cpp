// What users made under a default goes on working after it has moved to another numerics class.

#include "tests/nightly/night_fixture.hpp"

namespace abba::simulation {
namespace {

enum class Release { kOld, kNew };

// The new release has the default "digits" in place of "full", and other fingerprints.
Engine engine_of(Release release, const std::string& new_fingerprint = "2") {
  Engine engine{.sites = {{"norm", {{"serial", kMs}, {"threaded", 2 * kMs}}}}};
  for (const char* site : {"up", "down"}) {
    std::vector<Variant> variants{
        {"full", 5 * kMs, "simd"}, {"chunked", 4 * kMs, "simd"}, {"digits", 3 * kMs, "digits"}};
    if (release == Release::kNew) {
      std::swap(variants.front(), variants.back());
      for (Variant& variant : variants) variant.fingerprint = new_fingerprint;
      engine.plans[sdk::kFormerDefault][site] = "full";
    }
    engine.sites.push_back({site, variants});
  }
  return engine;
}

void expect_former(const Json& tune) {
  EXPECT_EQ(tune["baseline"], "former-default");
  EXPECT_EQ(tune["plan"]["up"], "chunked");
  EXPECT_EQ(tune["bit_exact"], true);
}

void expect_todays(const Json& tune) {
  EXPECT_EQ(tune["baseline"], "default");
  EXPECT_EQ(tune["plan"]["up"], "digits");
}

TEST(FormerDefault, StaysTheBaselineOfATunedModelUntilAFreshTune) {
  Lab lab(engine_of(Release::kOld));
  const Json old = lab.tune();
  lab.world.engine = engine_of(Release::kNew);
  const Json renewed = lab.tune();
  expect_former(renewed);
  EXPECT_EQ(renewed["bits"], old["bits"]);
  expect_former(lab.tune({.cell = {.batch = 2}}));
  expect_todays(lab.tune({.cell = {.model = "another"}}));
  expect_todays(lab.tune({.fresh = true}));
  expect_todays(lab.tune());
  expect_former(lab.tune({.cell = {.batch = 2}}));
}

TEST(FormerDefault, IsTheBaselineOfAPinButNotOfTheNextTune) {
  Lab lab(engine_of(Release::kNew));
  expect_todays(lab.tune());
  expect_former(lab.tune({.pins = {{"down", "full"}}}));
  expect_todays(lab.tune());
  expect_todays(lab.tune({.pins = {{"norm", "threaded"}}}));
  expect_todays(lab.tune({.pins = {{"down", "full"}}, .bits = results::BitsPolicy::kTolerate}));
}

TEST(FormerDefault, ReachesATaskWhoseDatabaseIsEmpty) {
  expect_former(Lab(engine_of(Release::kNew)).tune({.last_baseline = {{"up", "full"}}}));
}

TEST(FormerDefault, IsNotRacedWhereTheDefaultHasNotMoved) {
  Engine engine = engine_of(Release::kOld);
  engine.plans[sdk::kFormerDefault] = {{"up", "full"}};
  const Json tune = Lab(engine).tune({.pins = {{"up", "chunked"}}});
  EXPECT_EQ(tune["baseline"], "default");
  EXPECT_THAT(tune["named_plans"], testing::IsEmpty());
}

class FormerDefaultCommands : public NightTest {
 protected:
  Outcome succeed(const std::string& arguments, const Engine& engine) {
    Outcome outcome = abba(arguments + " --json --worker " + worker(engine));
    EXPECT_EQ(outcome.status, 0) << arguments << ": " << outcome.err;
    return outcome;
  }
};

TEST_F(FormerDefaultCommands, AnOldTableIsCheckedAndRenewedInItsOwnClass) {
  const Json old = succeed("tune --db old.db", engine_of(Release::kOld)).json();
  ASSERT_EQ(abba("dispatch --db old.db --output old.json").status, 0);
  const Engine same_code = engine_of(Release::kNew, "1");
  const Json check = succeed("dispatch check old.json --measure", same_code).json();
  EXPECT_EQ(check["cells"][0]["measured"]["bit_exact"], true);
  EXPECT_EQ(succeed("decode --batch 9 --plan old.json", same_code).json()["plan"]["up"], "full");

  const Engine now = engine_of(Release::kNew);
  const Json renewed = succeed("tune --start old.json", now).json();
  expect_former(renewed);
  EXPECT_EQ(renewed["bits"], old["bits"]);
  EXPECT_THAT(abba("dispatch --output new.json").err, testing::Not(HasSubstr("baseline")));
  succeed("dispatch check new.json --measure", now);

  succeed("tune --batch 2 --bits tolerate", now);
  EXPECT_THAT(abba("dispatch").err, HasSubstr("the table keeps class simd"));
}

TEST_F(FormerDefaultCommands, FillsWhatAStartingFileLeavesOpen) {
  write("start.json", R"({"down": "chunked"})");
  expect_former(succeed("tune --start start.json", engine_of(Release::kNew)).json());
}

TEST_F(FormerDefaultCommands, ANightAfterTheMoveFindsNothing) {
  const std::string released = commit(engine_of(Release::kOld));
  write_night({{"ref", "HEAD"}, {"reference", released}});
  night(0);
  commit(engine_of(Release::kNew));
  for (int number = 0; number < 2; ++number) EXPECT_THAT(findings_of(night(0)), testing::IsEmpty());
}

}  // namespace
}  // namespace abba::simulation
