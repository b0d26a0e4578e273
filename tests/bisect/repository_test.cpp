// `abba bisect`, and a night that bisects, on real commits and builds.

#include <csignal>

#include "tests/bisect/bench_repository.hpp"
#include "tuner/git/commit_line.hpp"

namespace abba::simulation {
namespace {

class Commits : public BenchRepository {
 protected:
  // Six commits, of which the third does not build and the fifth is slower.
  std::string add_a_regression() {
    commit("first");
    commit("second");
    const auto times = std::exchange(times_, {});
    commit("broken");
    times_ = times;
    commit("mended");
    times_["sum"] = 2200;
    std::string culprit = commit("Check <every> bound");
    commit("last");
    return culprit;
  }
};

TEST_F(Commits, TheCulpritIsNamedAndTheCheckoutLeftAlone) {
  const std::string culprit = add_a_regression(), head = git({"rev-parse", "HEAD"});
  write("times", "my edits");
  const Json report = run(1, "bisect " + base_ + " --markdown receipt.md" + kQuickly);
  EXPECT_EQ(report["outcome"], "found");
  EXPECT_EQ(report["culprits"], Json::array({culprit}));
  EXPECT_THAT(report["message"].get<std::string>(), testing::StartsWith("at sum, "));
  EXPECT_THAT(report["steps"][1]["error"].get<std::string>(), HasSubstr("failed to build"));
  EXPECT_EQ(report["steps"].back()["commit_a"], git({"rev-parse", culprit + "^"}));
  EXPECT_EQ(run(0, "show 1"), report);
  EXPECT_THAT(read("receipt.md"), HasSubstr(R"((Check \<every\> bound) is 10.00%)"));

  EXPECT_EQ(git({"rev-parse", "HEAD"}), head);
  EXPECT_EQ(read("times"), "my edits");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "cache/worktree-3"));
}

TEST_F(Commits, EveryFigureThatIsSlowerGetsItsCulprit) {
  times_["scan"] = 500;
  const std::string good = commit("a third figure");
  times_["copy"] = 1100;
  const std::string first = commit("slow the copy");
  commit("between");
  times_["sum"] = 2600;
  times_["scan"] = 600;
  const std::string second = commit("slow the others");
  const Json report = run(1, "bisect " + good + kQuickly);
  EXPECT_EQ(report["outcome"], "spread");
  EXPECT_EQ(report["culprits"], Json::array({first, second}));
  EXPECT_THAT(report["message"], testing::AllOf(HasSubstr("at sum and 1 more cell, "),
                                                HasSubstr("; at copy, " + first.substr(0, 12))));
}

TEST_F(Commits, AResumedBisectionKeepsItsCommitsAndOptions) {
  // It hangs in the build of the culprit, until the test lets it go on.
  project_["build"] = fmt::format(
      "if git log -1 | grep -q bound && [ ! -f '{0}/go' ]; then touch '{0}/hung'; sleep 600; fi; "
      "test -s times && cp times built",
      folder_.string());
  const std::string culprit = add_a_regression();
  Abba first(folder_, "bisect " + base_ + " main --figure sum" + kQuickly);
  ASSERT_TRUE(first.wait_until([&] { return std::filesystem::exists(folder_ / "hung"); }));
  first.signal(SIGINT);
  EXPECT_EQ(first.finish().status, 130);

  write("go", "");
  commit("later");
  const Json report = run(1, "bisect --resume");
  EXPECT_EQ(report["run"], 1);
  EXPECT_EQ(report["commits"], 6);
  EXPECT_EQ(report["culprits"], Json::array({culprit}));
}

TEST_F(Commits, BadEndsGetOneLine) {
  commit("next");
  expect_refusal("bisect", "name the good commit");
  expect_refusal("bisect main", "the same commit");
  expect_refusal("bisect main main~", "is not an ancestor");
  expect_refusal("bisect main~ .", "commit the working tree first");
  expect_refusal("bisect nowhere", "names no commit");
  expect_refusal("bisect --resume 7", "run 7 is not a bisection");
}

TEST_F(Commits, TheLineFollowsFirstParentsUnlessTheGoodCommitWasMergedIn) {
  git({"switch", "--quiet", "--create", "side"});
  const std::string side = commit("side");
  git({"switch", "--quiet", "main"});
  const std::string own = commit("own");
  git({"merge", "--quiet", "--no-ff", "--message=merge", "side"});
  const auto line = tuner::commit_line(folder_, base_, "main");
  ASSERT_EQ(line.size(), 3);
  EXPECT_EQ(line[1].id, own);
  EXPECT_TRUE(line[2].is_merge);
  EXPECT_EQ(tuner::commit_line(folder_, side, "main").size(), 2);
}

TEST_F(Commits, ANightNamesTheCommitOfItsRegression) {
  night(0, {{"bisect", true}});
  const std::string culprit = add_a_regression();
  const Json findings = night(1, {{"bisect", true}})["findings"];
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(findings[0]["kind"], "regression");
  EXPECT_EQ(findings[1]["kind"], "bisected");
  EXPECT_EQ(findings[1]["cell"]["figure"], "sum");
  EXPECT_EQ(findings[1]["to_commit"], culprit);
}

}  // namespace
}  // namespace abba::simulation
