// Refs, matrices, nights and the pull request's gate, for a repository that has no worker.

#include "base/run_child.hpp"
#include "tests/bisect/bench_repository.hpp"

namespace abba::simulation {
namespace {

using PlainCommands = BenchRepository;

TEST_F(PlainCommands, RefsAreComparedFigureByFigureWithTheirCommits) {
  times_["sum"] = 2200;
  const std::string slow = commit("slow");
  const Json report = run(1, std::string("compare HEAD~ HEAD --markdown receipt.md") + kQuickly);
  EXPECT_EQ(report["cells"][0]["verdict"], "same");
  EXPECT_EQ(report["cells"][1]["cell"]["figure"], "sum");
  EXPECT_EQ(report["cells"][1]["verdict"], "slower");
  EXPECT_THAT(read("receipt.md"), HasSubstr(fmt::format("| commit | {} | {} |", base_, slow)));
  run(0, std::string("compare HEAD~ HEAD --figure copy") + kQuickly);
}

TEST_F(PlainCommands, OptionsStandInForTheFile) {
  project_ = {{"worker", "false"}};
  write("bits", "2");
  commit("other bits");
  const Json report = run(1, std::string("compare HEAD~ HEAD --build 'cp times built' --command "
                                         "'sh bench' --bits-from json:/bits") +
                                 kQuickly);
  EXPECT_EQ(report["fault"], "changes-bits");
}

TEST_F(PlainCommands, AMatrixReachesTheCommand) {
  project_["command"] = "sh bench {batch}";
  commit("batches");
  const Json cells = run(0, std::string("compare HEAD HEAD --batch 1,8") + kQuickly)["cells"];
  ASSERT_EQ(cells.size(), 4);
  EXPECT_EQ(cells[2]["cell"]["at"], "batch 8");
  EXPECT_NEAR(cells[2]["seconds_b"].get<double>(), 8 * kMs, 0.01 * kMs);

  const Outcome unused = abba(fmt::format("compare {0} {0} --batch 1,8 {1}", base_, kQuickly));
  EXPECT_EQ(unused.status, 2);
  EXPECT_THAT(unused.err, HasSubstr("the command has no {batch}"));
}

TEST_F(PlainCommands, ABadFileGetsOneLine) {
  for (const auto& [file, cause] : std::map<std::string, std::string>{
           {R"({"build": "make"})", R"(worker is missing; give it, a "command" or a "space")"},
           {R"({"worker": "a", "command": "b"})", "exclude each other"},
           {R"({"worker": "a", "better": "lower"})", R"(better needs "command")"},
           {R"({"command": "a", "figure_from": "json:/t"})", "better is missing"},
           {R"({"command": "a", "bits_from": "stdout"})", "line 1: bits_from"},
           {R"({"command": "a {size}"})", "{{size}} keeps the braces"},
           {R"({"command": "a", "table": "t.json"})", "nothing to choose"},
           {R"({"space": "/space.json"})", "from the root"}}) {
    write("config.json", file);
    expect_refusal("compare main --config config.json", cause);
  }
  expect_refusal("compare main --build make", "--build requires --command");
  expect_refusal("compare main --better lower", "--better requires --command");
  expect_refusal("compare main --command a --figure-from json:/t", "--better is missing");
}

TEST_F(PlainCommands, EachFigureIsACellOfTheNightAndNoneVanishesUnseen) {
  EXPECT_EQ(night(0)["cells"].size(), 2);
  times_ = {{"copy", 1000}, {"scan", 500}};
  commit("drop sum");
  const Json cells = night(3)["cells"];
  ASSERT_EQ(cells.size(), 3);
  EXPECT_EQ(cells[0]["comparisons"][0]["verdict"], "same");
  EXPECT_EQ(cells[1]["state"], "complete");
  EXPECT_THAT(cells[2]["error"].get<std::string>(), HasSubstr("no figure 'sum'"));
  EXPECT_EQ(night(0, {{"figures", "scan"}})["cells"].size(), 1);
}

TEST_F(PlainCommands, ANightTunesASpaceWhoseTableThenShips) {
  write("space.json", R"({"parameters": {"factor": [2, 1]}, "command": "sh bench {factor}",
                          "bits_from": "json:/bits"})");
  git({"add", "space.json"});
  times_.erase("sum");
  project_ = {{"build", "cp times built"}, {"space", "space.json"}};
  commit("a space");
  EXPECT_EQ(night(0)["cells"][0]["plan"]["command"], "factor=1");

  ASSERT_EQ(abba("dispatch --output table.json").status, 0);
  write("built", "copy 1000\n");
  EXPECT_EQ(abba("dispatch check table.json --space space.json").status, 0);
  git({"add", "table.json"});
  project_["table"] = "table.json";
  commit("ship the table");
  const Json report = run(0, std::string("compare HEAD~ HEAD") + kQuickly);
  EXPECT_NEAR(report["speedup"]["estimate"].get<double>(), 2, 0.01);
}

TEST_F(PlainCommands, ANightsFiguresShareTheirProcesses) {
  project_ = {{"figure_from", R"(regex:(\w+) (\S+))"}, {"better", "lower"}};
  project_["command"] = fmt::format("echo >>'{}/starts'; sed 's/$/.0123/' times", folder_.string());
  for (int i = 0; i < 4; ++i) times_[fmt::format("more{}", i)] = 100;
  commit("six figures");
  const Json first = night(0)["cells"];
  ASSERT_EQ(first.size(), 6);
  EXPECT_EQ(first[0]["figure"]["value"], 1000.0123);
  EXPECT_LE(read("starts").size(), 6);

  write("starts", "");
  times_["sum"] = 2200;
  commit("slow");
  const Json findings = night(1)["findings"];
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0]["cell"]["figure"], "sum");
  EXPECT_LE(read("starts").size(), 6 + 4 + 4 * 8);
}

TEST_F(PlainCommands, ANightTunesWeightedFiguresTogetherAndWatchesEach) {
  write("space.json", R"({"parameters": {"factor": [2, 1]}, "command": "sh bench {factor}",
                          "bits_from": "json:/bits", "weights": {"copy": 1}})");
  git({"add", "space.json"});
  project_ = {{"build", "cp times built"}, {"space", "space.json"}};
  commit("a space");
  const Json cells = night(0)["cells"];
  ASSERT_EQ(cells.size(), 1);
  EXPECT_EQ(cells[0]["plan"]["command"], "factor=1");

  ASSERT_EQ(abba("dispatch --output table.json").status, 0);
  git({"add", "table.json"});
  project_["table"] = "table.json";
  commit("ship the table");
  EXPECT_NEAR(run(0, std::string("compare HEAD~ HEAD") + kQuickly)["speedup"]["estimate"], 2, 0.01);

  times_["sum"] = 2200;
  commit("slow");
  EXPECT_THAT(night(1)["findings"][0]["message"], HasSubstr("slower than last night in sum"));
  times_.erase("sum");
  commit("drop sum");
  EXPECT_THAT(night(3)["cells"][0]["error"], HasSubstr("no figure 'sum'"));
}

TEST_F(PlainCommands, ANightThatFailsToBuildForgetsNoFigure) {
  night(0);
  const Json working = project_;
  project_["build"] = "false";
  commit("broken");
  night(3);
  project_ = working;
  times_.erase("sum");
  commit("drop sum");
  EXPECT_THAT(night(3)["cells"].back()["error"].dump(), HasSubstr("no figure 'sum'"));
}

TEST_F(PlainCommands, ABisectionDoesNotPassAFigureThatVanished) {
  times_.erase("sum");
  commit("drop sum");
  EXPECT_EQ(abba(fmt::format("bisect {} HEAD --find bits {}", base_, kQuickly)).status, 3);
}

TEST_F(PlainCommands, AConstantRateIsNoCoarseTimer) {
  run(0,
      "compare --command-a 'echo 15321' --command-b 'echo 15321' --figure-from 'regex:(.+)' "
      "--better higher");
}

TEST_F(PlainCommands, ASpaceIsBuiltForEachCommitAndKeepsItsDefault) {
  write("space.json", R"json({"parameters": {"t": [1, 2]}, "build": "cp unlisted {build}/k",
      "sources": ["space.json"], "command": "sh {build}/k {t}", "figure_from": "regex:ms (.+)",
      "better": "lower"})json");
  const auto commit_kernel = [&](const std::string& text) {
    write("unlisted", text);
    git({"add", "space.json", "unlisted"});
    return commit(text);
  };
  project_ = {{"space", "space.json"}};
  const std::string first = commit_kernel("echo ms 5.00123");
  const std::string compare = fmt::format("compare {} HEAD {}", first, kQuickly);
  commit_kernel("echo ms 5.00123 # the same");
  run(0, compare);
  commit_kernel("echo ms 9.00123");
  run(1, compare);
  commit_kernel("[ $1 = 2 ] && echo ms 5.00123");
  const Outcome broken = abba(compare);
  EXPECT_NE(broken.status, 0);
  EXPECT_THAT(broken.err, HasSubstr("the baseline t=1 failed"));
}

TEST_F(PlainCommands, TheReceiptOfALargeMatrixFitsInACommentAndKeepsTheWorstCell) {
  for (int i = 0; i < 16; ++i) times_[std::string(2000, '*') + std::to_string(i)] = 1000;
  commit("many figures");
  times_["sum"] = 3000;
  commit("slow");
  run(1, std::string("compare HEAD~ HEAD --markdown receipt.md") + kQuickly);
  const std::string receipt = read("receipt.md");
  EXPECT_LT(receipt.size(), 65'536);
  EXPECT_THAT(receipt, HasSubstr("--- |\n| sum | slower |"));
  EXPECT_THAT(receipt, HasSubstr("`abba show 1` prints it all"));
}

TEST_F(PlainCommands, TheGateFetchesItsBaseAndWritesTheSummary) {
  git({"branch", "release"});
  times_["sum"] = 2200;
  commit("slow");
  git({"clone", "--quiet", "--depth=1", "file://" + folder_.string(), "clone"});
  const auto gate = [&](const std::string& base, const std::string& options) {
    return base::run_child(
               tuner::command_in(folder_ / "clone",
                                 {"GITHUB_STEP_SUMMARY=" + (folder_ / "summary").string(),
                                  "GITHUB_OUTPUT=" + (folder_ / "output").string(),
                                  "RUNNER_TEMP=" + folder_.string(),
                                  "ABBA_PROGRAM=" + test_program("../../bin/abba"), ABBA_GATE, base,
                                  "HEAD", options + " --cache ../cache --min-replicates 4"}),
               {})
        .exit_status;
  };
  EXPECT_EQ(gate(base_, ""), 1);
  EXPECT_THAT(read("summary"), HasSubstr("**Not passed:**"));
  EXPECT_THAT(read("output"), HasSubstr("status=1\n"));
  EXPECT_EQ(gate("release", "--figure 'copy'"), 0);
  EXPECT_THAT(read("summary"), HasSubstr("**Passed.**"));
  EXPECT_EQ(gate("release", "--no-such-option"), 2);
  EXPECT_THAT(read("summary"), HasSubstr("**Not measured:**"));
}

}  // namespace
}  // namespace abba::simulation
