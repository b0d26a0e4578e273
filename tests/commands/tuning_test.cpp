// The search of a command. The commands are made up, with seeded noise, and count their starts.

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <csignal>
#include <random>

#include "tests/lab/support.hpp"
#include "tuner/jobs/command_figures.hpp"
#include "tuner/workers/command_execution.hpp"
#include "tuner/workers/command_worker.hpp"

namespace abba::simulation {
namespace {

class CommandTuning : public CommandTest {
 protected:
  // A setting for each pair of rates. The nth start of the command has the nth line of noise.
  void write_engine(const std::vector<std::array<int, 2>>& rates, double noise = 0, int seed = 0) {
    std::mt19937_64 random(seed);
    std::normal_distribution<double> normal;
    std::string script = "echo $1 >>starts; read n <count; echo $((n + 1)) >count\n";
    Json settings;
    for (const auto& [pp, tg] : rates) {
      script += fmt::format("pp{0}={1} tg{0}={2}\n", settings.size(), pp, tg);
      settings.push_back(settings.size());
    }
    for (int start = 0; start < 500; ++start) {
      const auto factor = [&] { return std::llround(1e6 * std::exp(noise * normal(random))); };
      const int64_t first = factor();
      script += fmt::format("a{0}={1} b{0}={2}\n", start, first, factor());
    }
    write("engine.sh", script + "echo pp $((pp$1 * a$n))e-6 tg $((tg$1 * b$n))e-6");
    write("count", "0\n");
    write("starts", "");
    write("space.json", Json({{"parameters", {{"n", settings}}},
                              {"command", {"sh", "engine.sh", "{n}"}},
                              {"figure_from", "regex:(pp|tg) (\\S+)"},
                              {"better", "higher"}})
                            .dump());
  }
  static std::vector<std::array<int, 2>> one_fast_of_17(size_t fast) {
    std::vector<std::array<int, 2>> rates(17, {100, 10});
    rates[fast] = {150, 15};
    return rates;
  }
  int64_t starts() { return std::ranges::count(read("starts"), '\n'); }

  Json tuned(const std::string& options = "") {
    const Outcome outcome = abba("tune --space space.json --bits ignore --json " + options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.json();
  }

  // On a clock that counts a second for each start.
  std::vector<Json> tuned_within(double budget) {
    tuner::Host host;
    host.now = [&] { return static_cast<double>(starts()); };
    host.say = [&](const std::string& line) { said_ += line + '\n'; };
    const tuner::CommandWorkers workers = tuner::command_workers(
        host, tuner::read_space(folder_ / "space.json"), {}, {.for_tuning = true});
    results::Database database(folder_ / "abba.db", results::Database::Access::kWrite);
    std::vector<Json> reports;
    tuner::tune_figures(
        host, database,
        {.worker = workers.source, .bits = results::BitsPolicy::kIgnore, .budget = budget},
        std::vector{workers.cells[0].cell, workers.cells[1].cell},
        [&](const results::RunReport& report) { reports.push_back(json_of(report)); });
    return reports;
  }

  std::string said_;
};

TEST_F(CommandTuning, OneFastSettingOf17IsConfirmedForBothFiguresWithin70Starts) {
  for (int seed = 1; seed <= 3; ++seed) {
    write_engine(one_fast_of_17(size_t{5} * seed), 0.03, seed);
    const Json report = tuned("--fresh");
    ASSERT_EQ(report["cells"].size(), 2);
    for (const Json& cell : report["cells"]) {
      EXPECT_EQ(cell["plan"]["command"], fmt::format("n={}", 5 * seed));
      EXPECT_GT(cell["speedup"]["low"], 1);
      EXPECT_NEAR(cell["speedup"]["estimate"], 1.5, 0.1);
    }
    EXPECT_EQ(report["trials"].size(), 17);
    EXPECT_EQ(report["starts"], starts());
    EXPECT_LE(starts(), 70);
  }
}

TEST_F(CommandTuning, EqualSettingsKeepTheDefault) {
  write_engine(std::vector<std::array<int, 2>>(5, {100, 10}), 0.03);
  for (const Json& report : tuned_within(450)) EXPECT_EQ(report["plan"]["command"], "n=0");
}

TEST_F(CommandTuning, APlanIsNotRacedAgainstItself) {
  write_engine({{100, 10}});
  const Json report = tuned();
  EXPECT_EQ(report["tuned_figures"][0]["chosen"], 100);
  EXPECT_EQ(report["figure"]["value"], 100);
  EXPECT_LE(starts(), 4);
}

TEST_F(CommandTuning, BitsComeFromTheSameProcesses) {
  write_engine(one_fast_of_17(5));
  Json space = Json::parse(read("space.json"));
  space["bits_from"] = "regex:pp";
  write("space.json", space.dump());
  const Json report = abba("tune --space space.json --json").json();
  EXPECT_EQ(report["bit_exact"], true);
  EXPECT_EQ(report["plan"]["command"], "n=5");
  EXPECT_LE(starts(), 60);
}

TEST_F(CommandTuning, WeightsAndLimitsChooseOneSettingForSeveralFigures) {
  write_engine({{100, 100}, {400, 50}, {200, 99}, {50, 300}, {170, 170}});
  const auto chosen = [&](const std::string& options) { return tuned(options)["plan"]["command"]; };
  const Json both = tuned("--weight pp --weight tg");
  EXPECT_EQ(both["cells"].size(), 1);
  EXPECT_EQ(both["plan"]["command"], "n=4");
  EXPECT_NEAR(both["speedup"]["estimate"], 1.7, 1e-9);
  EXPECT_EQ(chosen("--weight pp=9 --weight tg"), "n=1");
  EXPECT_EQ(chosen("--figure pp --limit tg=1%"), "n=2");
  EXPECT_EQ(chosen("--figure pp --limit tg=0%"), "n=4");
  EXPECT_EQ(chosen("--figure pp --limit 'tg>=200'"), "n=3");
  EXPECT_THAT(tuned("--figure pp --limit 'tg>=900'")["restored"], HasSubstr("breaks the limit"));

  const std::string tune = "tune --space space.json --bits ignore ";
  expect_refusal(tune + "--weight pq", "the nearest is 'pp'");
  expect_refusal(tune + "--weight pp=0", "above 0");
  expect_refusal(tune + "--limit tg=1%", "needs --figure or --weight");
  expect_refusal(tune + "--figure pp --limit tg", "FIGURE=PERCENT");
  expect_refusal("tune --weight pp", "--weight needs --space");
}

TEST_F(CommandTuning, ASpaceHasItsOwnWeightsAndLimitsUnlessOptionsReplaceThem) {
  write_engine({{100, 100}, {400, 50}, {200, 99}, {50, 300}});
  Json space = Json::parse(read("space.json"));
  const auto set = [&](const Json& keys) {
    space.update(keys);
    write("space.json", space.dump());
  };
  set({{"weights", {{"pp", 1}}}, {"limits", {"tg=1%"}}});
  EXPECT_EQ(tuned()["plan"]["command"], "n=2");
  EXPECT_EQ(abba("dispatch --output table.json").status, 0);
  EXPECT_EQ(abba("dispatch check table.json --space space.json").status, 0);
  EXPECT_EQ(tuned("--limit tg=60%")["plan"]["command"], "n=1");
  EXPECT_EQ(tuned("--weight tg")["plan"]["command"], "n=3");

  const std::string tune = "tune --space space.json --bits ignore";
  expect_refusal(tune + " --pin command=n=1", "'limits' exclude");
  for (const auto& [keys, cause] : std::vector<std::pair<Json, std::string>>{
           {{{"limits", "tg"}}, "line 1: limits"},
           {{{"weights", nullptr}}, "needs 'weights'"},
           {{{"weights", {{"pp", 0}}}, {"limits", nullptr}}, "above 0"},
           {{{"weights", {{"pq", 1}}}}, "the nearest is 'pp'"}}) {
    set(keys);
    expect_refusal(tune, cause);
  }
}

TEST_F(CommandTuning, AnUndecidedFigureReadsTheRunsThatWereMadeForTheOthers) {
  write_engine({{100, 10}}, 0.2);
  tuner::Host host;
  host.now = [&] { return static_cast<double>(starts()); };
  const auto shared = std::make_shared<tuner::SharedRuns>();
  const auto side = [&](results::Side which) {
    return tuner::command_workers(host, tuner::read_space(folder_ / "space.json"), {},
                                  {.shared_runs = shared, .side = which});
  };
  tuner::CompareRequest request{.rules = {.budget = 90}};
  const tuner::CommandWorkers a = side(results::Side::kA), b = side(results::Side::kB);
  tuner::compare_commands(a, b, {}, *shared, request);
  results::Database database(":memory:", results::Database::Access::kWrite);
  const Json cells = json_of(tuner::compare(host, database, request).report)["cells"];
  EXPECT_GE(cells[0]["replicates"], 10);
  EXPECT_EQ(cells[0]["replicates"], cells[1]["replicates"]);
}

TEST_F(CommandTuning, AShortBudgetGivesTheBestSoFarAndALaterTuneConfirmsIt) {
  write_engine(one_fast_of_17(9), 0.03);
  for (const Json& report : tuned_within(30)) {
    EXPECT_EQ(report["ending"], "budget");
    EXPECT_EQ(report["plan"]["command"], "n=0");
    EXPECT_EQ(report["best_so_far"]["variant"], "n=9");
    EXPECT_GT(report["best_so_far"]["speedup"]["high"], 1.5);
    EXPECT_THAT(report["best_so_far"]["command"], testing::EndsWith("sh engine.sh 9"));
  }
  EXPECT_LE(starts(), 30);
  EXPECT_THAT(said_, HasSubstr("16 settings to try: about 16 s"));

  write("starts", "");
  for (const Json& report : tuned_within(45)) EXPECT_EQ(report["plan"]["command"], "n=9");
  EXPECT_LE(starts(), 45);
}

TEST_F(CommandTuning, ALaterTuneGoesOnWithWhatIsUntried) {
  write_engine(one_fast_of_17(9));
  for (const int untried : {10, 4}) EXPECT_EQ(tuned("--max-variants 6")["untried"], untried);
  const Json last = tuned("--max-variants 6");
  EXPECT_EQ(last["untried"], 0);
  EXPECT_EQ(last["plan"]["command"], "n=9");
  EXPECT_EQ(tuned("--max-variants 6 --fresh")["untried"], 10);
}

TEST_F(CommandTuning, AResumedTuneRepeatsNoSingleRun) {
  write_engine(one_fast_of_17(9));
  write("engine.sh", "read n <count; [ $n = 12 ] && mkdir hung && sleep 99\n" + read("engine.sh"));
  Abba first(folder_, "tune --space space.json --bits ignore --weight pp --weight tg");
  ASSERT_TRUE(first.wait_until([&] { return std::filesystem::exists(folder_ / "hung"); }));
  first.signal(SIGINT);
  ASSERT_EQ(first.finish().status, 130);
  const Json report = tuned("--resume");
  EXPECT_EQ(report["run"], 1);
  EXPECT_EQ(report["plan"]["command"], "n=9");
  EXPECT_LE(starts(), 58);
}

TEST_F(CommandTuning, TheFirstSettingThatRunsIsTheBaseline) {
  const char* space = R"json({{"parameters": {{"tile": [256, 64, 128]}}, "better": "higher", {}
      "command": "[ {{tile}} != 256 ] && echo {{tile}}", "figure_from": "regex:(.+)"}})json";
  write("space.json", fmt::format(fmt::runtime(space), ""));
  const Json report = tuned();
  EXPECT_EQ(report["plan"]["command"], "tile=128");
  EXPECT_NEAR(report["speedup"]["estimate"], 2, 1e-9);
  EXPECT_EQ(trial(report, "command", "tile=256")["status"], "failed");
  write("space.json", fmt::format(fmt::runtime(space), R"("default": {"tile": 256},)"));
  expect_refusal("tune --space space.json --bits ignore", "tile=256 failed ('default' names", 3);
}

TEST_F(CommandTuning, ListsOfBatchesGetATuneEach) {
  write("space.json", R"json({"parameters": {"n": [1, 8]}, "figure_from": "regex:(.+)",
      "command": "echo $(($N == {batch} ? 1 : 2))", "environment": {"N": "{n}"}, "better": "lower"})json");
  const Json report = tuned("--batch 1,8");
  EXPECT_EQ(report["settings"]["batch"], 1);
  EXPECT_EQ(report["cells"][0]["plan"]["command"], "n=1");
  EXPECT_EQ(report["cells"][1]["command"], "export N=8 && echo $(($N == 8 ? 1 : 2))");
  expect_refusal("tune --space space.json --bits ignore --context 1,2", "does not take {context}");
}

RC_GTEST_PROP(PrintedCommand, DoesWhatTheTimedOneDid, ()) {
  const auto value =
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a1 '\"$\\;*=\n")));
  const tuner::Values values{{"x", value}};
  const tuner::CommandLine line{
      {tuner::Template::parse(
          R"sh(printf '<%s>' {x} a{x} "b {x}" 'c {x}' $NO{x} {x}</dev/null)sh")},
      true};
  RC_ASSERT(tuner::execute({.arguments = {"sh", "-c", line.as_typed(values)}}).output ==
            tuner::execute({.arguments = line.fill(values)}).output);
}

}  // namespace
}  // namespace abba::simulation
