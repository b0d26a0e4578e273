// What people read on a terminal and in a log.

#include <fmt/format.h>
#include <rapidcheck/gtest.h>

#include <sstream>

#include "base/run_child.hpp"
#include "results/reports/chosen_variants.hpp"
#include "tests/lab/support.hpp"
#include "tuner/measure/comparison.hpp"

namespace abba::simulation {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Not;

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

size_t widest_of(const std::string& text) {
  return std::ranges::max(lines_of(text), {}, &std::string::size).size();
}

// As many sites as bonsai-27b has, each of which changes, with some of everything that can go
// wrong.
Engine large_engine() {
  Engine engine{.machine = {.noise = 0.0001, .instance_bias = 0.0001}};
  for (int i = 0; i < 19; ++i) {
    Site& site = engine.sites.emplace_back(Site{
        fmt::format("attention_out_{}", i), {{"tensor-chained", 2 * kMs}, {"tensor-bulk-1", kMs}}});
    if (i < 3)
      engine.questions.push_back(
          {"full against chunked staging", site.name, "tensor-chained", "tensor-bulk-1"});
    if (i < 5) site.variants.push_back({"pipelined-2048", kMs / 2, "scalar"});
    if (i > 14) site.variants.push_back({"too-large", kMs, "exact", Flaw::kNoMemory});
  }
  engine.sites.back().variants.push_back({"my-kernel", kMs, "exact", Flaw::kNan});
  engine.plans["plain"] = {};
  return engine;
}

using Terminal = CommandTest;

TEST_F(Terminal, ALargeTuneFitsOneScreenAndItsJsonKeepsEverything) {
  Lab lab(large_engine());
  lab.tune();
  lab.database.copy_to(folder_ / "abba.db");
  const std::string out = abba("show").out;
  EXPECT_LE(lines_of(out).size(), 36) << out;
  EXPECT_LE(widest_of(out), 100) << out;
  for (const char* part : {"with the same bits", "tokens/s", "Changed, at 19 of 19 sites",
                           "--bits tolerate", "=pipelined-2048", "=my-kernel  wrong",
                           "tensor-bulk-1 is faster", "abba dispatch --output"}) {
    EXPECT_THAT(out, HasSubstr(part));
  }
  const Json report = abba("show --json").json();
  EXPECT_EQ(report["trials"].size(), 2 * 19 + 5 + 4 + 1);
  EXPECT_EQ(report["changes"][18]["now"], "tensor-bulk-1");
  EXPECT_THAT(abba("show --details").out,
              AllOf(HasSubstr("attention_out_15=too-large"), Not(HasSubstr(" more: "))));
}

TEST_F(Terminal, DetailsRankEachSiteAgainstItsChosenVariant) {
  Engine engine = small_engine();
  engine.sites[1].variants[1].true_numerics = "1024";
  const Outcome outcome = abba("tune --details --worker " + worker(engine));
  EXPECT_THAT(outcome.err, HasSubstr("gemv: pipelined wins"));
  // The default is 10 ms, and the plan 9.
  EXPECT_THAT(
      outcome.out,
      ContainsRegex(R"(\* pipelined.* tensor +1\.2[89].* full +0\.(89|90).* chunked +0\.8[12])"));
  EXPECT_THAT(outcome.out, ContainsRegex("tree-256 [^\n]* same [^\n]* other-class"));
  EXPECT_EQ(abba("show --details").out, outcome.out);
}

TEST_F(Terminal, TheNextCommandsRun) {
  Engine engine = small_engine();
  engine.environment.insert({{"commit", "abc"}, {"dirty", "true"}});
  const Outcome outcome = abba("tune --db 'my lab.db' --worker " + worker(engine));
  EXPECT_EQ(lines_of(outcome.err).size(), 1) << outcome.err;
  int commands = 0;
  for (const std::string& line : lines_of(outcome.out)) {
    if (!line.starts_with("  abba ")) continue;
    EXPECT_EQ(abba(line.substr(sizeof " abba ")).status, 0) << line;
    ++commands;
  }
  EXPECT_EQ(commands, 2);
}

TEST_F(Terminal, NoLineContradictsItself) {
  ASSERT_EQ(
      abba("tune --worker " + worker({.sites = {{"gemv", {{"a", kMs}, {"b", 2 * kMs}}}}})).status,
      0);
  query("UPDATE tunings SET ending = 'budget'");
  EXPECT_THAT(abba("show").out,
              AllOf(HasSubstr("Nothing was confirmed to be faster"), HasSubstr("The budget ended"),
                    Not(HasSubstr("untried")), Not(HasSubstr("1.0000"))));
}

TEST_F(Terminal, EveryTableFitsANarrowTerminalAndLosesNoColumn) {
  const std::string engine = worker(small_engine());
  ASSERT_EQ(abba("tune --worker " + engine).status, 0);
  ASSERT_EQ(abba("compare --plan-a plain --batch 1,2 --worker " + engine).status, 0);
  for (const char* command : {"show 1", "show 1 --details", "show 2", "runs"}) {
    for (const size_t width : {45, 80}) {
      EXPECT_LE(widest_of(Abba(folder_, command, fmt::format("COLUMNS={}", width)).finish().out),
                width)
          << command;
    }
  }
  EXPECT_THAT(Abba(folder_, "show 2", "COLUMNS=60").finish().out,
              AllOf(HasSubstr("verdict"), HasSubstr("same tokens")));
}

TEST_F(Terminal, ProgressIsABarOnlyOnATerminal) {
  const std::string tune = "tune --fresh --worker " + worker(small_engine());
  write("on-terminal", fmt::format("stty cols 50; unset COLUMNS; TERM=xterm '{}' {}",
                                   test_program("../../bin/abba"), tune));
  base::run_child(
      {"sh", "-c", R"(cd "$0" && script -qec 'sh on-terminal' screen </dev/null)", folder_}, {});
  const std::string screen = read("screen");
  EXPECT_THAT(screen, HasSubstr("\r[....................] 0%: checking the baseline\x1b[K"));
  EXPECT_THAT(screen, HasSubstr("\r\x1b[KRun 1: tune, complete, started\r\n"));
  EXPECT_THAT(abba(tune).err, Not(ContainsRegex("[\r\x1b]")));
}

TEST(Progress, OfATuneRisesAndKeepsUpWithItsBudget) {
  for (const std::optional<double> budget : {std::optional<double>(), std::optional(5.0)}) {
    Lab lab(small_engine());
    tuner::Host host = lab.world.host();
    std::vector<double> shares;
    host.progress = [&](const std::string&, double done) {
      EXPECT_GE(done, std::min(1.0, (host.now() - 0.5) / budget.value_or(HUGE_VAL)));
      shares.push_back(done);
    };
    tuner::tune(host, lab.database, {.worker = lab.world.source(), .budget = budget});
    EXPECT_TRUE(std::ranges::is_sorted(shares));
    EXPECT_GT(shares.size(), 5);
    EXPECT_EQ(shares.back(), 1);
  }
}

TEST(Intervals, OneThatSaysNothingIsTooNoisy) {
  EXPECT_EQ(tuner::to_string({1.2, 0.02, 75}), "1.2000 (too noisy)");
  EXPECT_EQ(tuner::to_string({3, 1.4, 7.7}), "3.0000 [1.4000, 7.7000]");
  EXPECT_EQ(tuner::to_string({1, 0.9, 1.1}), "1.0000 [0.9000, 1.1000]");
}

RC_GTEST_PROP(Ranking, AnyTreeOfRacesGivesTheRatioOfTimes, ()) {
  const auto times = *rc::gen::nonEmpty(rc::gen::container<std::vector<double>>(
      rc::gen::map(rc::gen::inRange(1, 100), [](int time) { return 1.0 * time; })));
  std::vector<results::TrialRow> trials(times.size(), {.site = "s", .variant = "0"});
  for (size_t i = 1; i < times.size(); ++i) {
    const auto rival = *rc::gen::inRange<size_t>(0, i);
    const double speedup = times[rival] / times[i];
    trials[i].variant = std::to_string(i);
    trials[i].against = std::to_string(rival);
    trials[i].speedup = {speedup, 0.99 * speedup, 1.01 * speedup};
  }
  const auto chosen = *rc::gen::inRange<size_t>(0, times.size());
  trials[chosen].status = results::Status::kChosen;
  results::restate_against_chosen(trials);
  for (size_t i = 0; i < times.size(); ++i) {
    const results::Speedup gain = trials[i].over_chosen.value_or(results::Speedup{0});
    RC_ASSERT(std::abs(gain.estimate * times[i] / times[chosen] - 1) < 1e-9);
    RC_ASSERT(gain.low <= gain.estimate && gain.estimate <= gain.high);
  }
}

}  // namespace
}  // namespace abba::simulation
