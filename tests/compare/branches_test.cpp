// `abba compare` on git refs. The engine's source is the simulator's description, and building it
// is a copy.

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "tests/lab/support.hpp"
#include "tuner/git/git.hpp"
#include "tuner/git/worktree_cache.hpp"

namespace abba::simulation {
namespace {

namespace fs = std::filesystem;
using testing::Not;

class Branches : public CommandTest {
 protected:
  Branches() {
    fs::create_directory(folder_ / "repo");
    git({"init", "--quiet", "--initial-branch=main"});
    project_["worker"] = fmt::format("'{}' built.json", test_program("abba-simulator"));
    write("repo/.gitignore", "built.*\n");
    commit("base");
  }

  std::string git(tuner::Words arguments, const std::string& folder = "repo") {
    arguments.insert(arguments.begin(),
                     {"-c", "user.name=test", "-c", "user.email=test@example.org", "-c",
                      "commit.gpgsign=false", "-c", "protocol.file.allow=always"});
    return tuner::Git(folder_ / folder)(arguments);
  }
  void save() {
    write("repo/source.json", Json(engine_).dump());
    write("repo/abba.json", project_.dump());
  }
  // Commits the engine, the project and any other file, and tags that.
  void commit(const std::string& tag) {
    save();
    git({"add", "--all"});
    git({"commit", "--quiet", "--allow-empty", "--message", tag});
    git({"tag", tag});
  }

  std::string in_repo(const std::string& folder = "repo") const {
    return fmt::format("cd {}; export XDG_CACHE_HOME='{}';", folder, (folder_ / "cache").string());
  }
  Outcome compare(const std::string& arguments, const std::string& folder = "repo") {
    return Abba(folder_, "compare " + arguments, in_repo(folder)).finish();
  }
  void expect_refused(const std::string& arguments, const std::string& cause) {
    const Outcome outcome = compare(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  }

  // The table chooses gemv's "pipelined", which is not the default.
  void ship_a_table() {
    ASSERT_EQ(abba("tune --worker " + worker(engine_)).status, 0);
    ASSERT_EQ(abba("dispatch --output repo/table.json").status, 0);
    project_["table"] = "table.json";
    commit("tuned");
  }
  Variant& gemv(const std::string& name) {
    return *std::ranges::find(engine_.sites[0].variants, name, &Variant::name);
  }

  // Each file of the checkout and of its repository, with its time and contents.
  std::map<std::string, std::pair<int64_t, std::string>> files() {
    decltype(files()) found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_ / "repo")) {
      if (!entry.is_regular_file() || entry.path().filename() == "abba.db") continue;
      // Git renews the time of a borrowed object that it would have written.
      const bool object = entry.path().string().find("/.git/objects/") != std::string::npos;
      found[entry.path()] = {object ? 0 : entry.last_write_time().time_since_epoch().count(),
                             read(entry.path())};
    }
    return found;
  }

  // Almost without noise, since real processes start in any order and take their seeds from that.
  Engine engine_{.sites = small_engine().sites, .machine = {.noise = 1e-6, .instance_bias = 0}};
  Json project_ = {{"build", "cp source.json built.json"}};
};

TEST_F(Branches, SlowingTheVariantThatShipsFailsAndNamesItsSite) {
  ship_a_table();
  gemv("pipelined").seconds += kMs;
  gemv("pipelined").fingerprint = "2";
  commit("slow");
  const Outcome outcome = compare("tuned slow --json");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("B is slower at gemv"));
  const Json cell = outcome.json()["cells"][0];
  EXPECT_EQ(cell["verdict"], "slower");
  EXPECT_EQ(cell["plan_b"]["gemv"], "pipelined");
  EXPECT_EQ(cell["sites"][0]["changed"], Json::array({"code", "time"}));
  EXPECT_EQ(cell["environment_b"]["commit"], git({"rev-parse", "slow"}));
  EXPECT_THAT(cell["notes"].dump(), HasSubstr("stale-table"));

  EXPECT_EQ(compare("tuned slow --plan-a default --plan-b default").status, 0);
}

TEST_F(Branches, EachSideRunsItsOwnTable) {
  ship_a_table();
  const Json cell = compare("base tuned --json").json()["cells"][0];
  EXPECT_EQ(cell["verdict"], "faster");
  EXPECT_EQ(cell["sites"][0]["variant_a"], "full");
  EXPECT_EQ(cell["sites"][0]["variant_b"], "pipelined");
}

TEST_F(Branches, AReorderedSumFailsUnlessItIsTolerated) {
  gemv("full").true_numerics = "pairwise";
  gemv("full").fingerprint = "2";
  commit("reordered");
  const Outcome outcome = compare("base reordered --json");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.json()["fault"], "changes-bits");
  EXPECT_EQ(outcome.json()["message"], "the bits changed; other code runs at gemv");
  EXPECT_EQ(outcome.json()["cells"][0]["same_tokens"], true);
  EXPECT_EQ(compare("base reordered --bits tolerate").status, 0);
}

TEST_F(Branches, ACommentPassesAndLeavesTheTableValid) {
  ship_a_table();
  write("repo/notes.txt", "// A comment.\n");
  commit("comment");
  const Outcome outcome = compare("tuned comment");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("B against A: same"));
  EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("stale")));
}

TEST_F(Branches, TheWorkingTreeIsBuiltAsItStandsAndLeftAlone) {
  write("repo/gone", "");
  project_["build"] = "test ! -e built.ignored && cp source.json built.json";
  commit("second");
  fs::remove(folder_ / "repo/gone");
  write("repo/staged", "");
  git({"add", "staged"});
  write("repo/un tracked\n", "");
  write("repo/built.ignored", "");
  gemv("full").seconds += kMs;
  project_["build"] = project_["build"].get<std::string>() +
                      " && test ! -e gone -a ! -e abba.db -a -e staged && ls un\\ tracked?";
  save();
  fs::create_directory(folder_ / "repo/below");

  const auto before = files();
  const Outcome outcome = compare("main --json --db ../abba.db", "repo/below");
  EXPECT_EQ(files(), before);
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  const Json cell = outcome.json()["cells"][0];
  EXPECT_EQ(cell["b"], "the working tree");
  EXPECT_EQ(cell["environment_a"]["dirty"], "false");
  EXPECT_EQ(cell["environment_b"]["dirty"], "true");
}

TEST_F(Branches, ABuildIsIncrementalUntilItIsFresh) {
  project_["build"] =
      "[ -e built.json ] && [ ! source.json -nt built.json ] || "
      "{ echo compiling; cp source.json built.json; }";
  commit("made");
  const auto compiles = [&](const std::string& more = "") {
    const std::string log = compare("made main --verbose " + more).err;
    int count = 0;
    for (size_t at = 0; (at = log.find("compiling", at)) != std::string::npos; ++at) ++count;
    return count;
  };
  EXPECT_EQ(compiles(), 2);
  write("repo/notes.txt", "");
  commit("noted");
  EXPECT_EQ(compiles(), 0);
  gemv("full").seconds -= kMs;
  commit("edited");
  EXPECT_EQ(compiles(), 1);
  EXPECT_EQ(compiles("--fresh"), 2);
  EXPECT_THAT(compare("made main").err, HasSubstr("on top of an earlier build"));

  // As if a clock that ran fast had dated both builds.
  const auto ahead = std::filesystem::file_time_type::clock::now() + std::chrono::hours(1);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_)) {
    const std::filesystem::path name = entry.path().filename();
    if (name == "label" || name == "built.json") last_write_time(entry.path(), ahead);
  }
  EXPECT_EQ(compiles(), 2);
}

TEST_F(Branches, AFailedBuildIsReportedWithItsLog) {
  project_["build"] = "seq 100; echo 'gemv.cu:7: error: oops' >&2; exit 2";
  commit("broken");
  write("receipt.md", "**Passed.**");
  const Outcome outcome = compare("base broken --markdown ../receipt.md");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("  100\n  gemv.cu:7: error: oops\n"));
  EXPECT_THAT(outcome.err, HasSubstr("broken failed to build"));
  const size_t path = outcome.err.find("its log is ") + std::strlen("its log is ");
  EXPECT_THAT(read(outcome.err.substr(path, outcome.err.size() - path - 1)),
              testing::StartsWith("1\n2\n"));
  EXPECT_THAT(read("receipt.md"), HasSubstr("    gemv.cu:7: error: oops\n"));
  EXPECT_THAT(read("receipt.md"), Not(HasSubstr("Passed")));
}

TEST_F(Branches, ABuildThatHangsTimesOutOrIsInterrupted) {
  project_["build"] = "echo waiting; sleep 600";
  commit("hangs");
  const Outcome late = compare("hangs base --setup-timeout 0.1s");
  EXPECT_EQ(late.status, 3);
  EXPECT_THAT(late.err, HasSubstr("longer than the setup timeout"));

  Abba running(folder_, "compare hangs base --verbose", in_repo());
  ASSERT_TRUE(running.wait_for_error_text("waiting"));
  running.signal(SIGINT);
  EXPECT_EQ(running.finish().status, 130);
}

TEST_F(Branches, ARefFromBeforeAbbaJsonBorrowsTheOthers) {
  git({"rm", "--quiet", "abba.json"});
  git({"commit", "--quiet", "--message", "none"});
  const Outcome outcome = compare("main base");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("main has no abba.json, so it uses that of base"));
  expect_refused("main main", "there is no abba.json");
  write("other.json", project_.dump());
  EXPECT_EQ(compare("main main --config ../other.json").status, 0);
}

TEST_F(Branches, ShallowClonesAndSubmodulesBuild) {
  git({"clone", "--quiet", "repo", "library"}, "");
  git({"submodule", "--quiet", "add", folder_ / "library", "library"});
  project_["build"] = "cp library/source.json built.json";
  commit("uses-library");
  git({"clone", "--quiet", "--depth=1", "--recurse-submodules",
       "file://" + (folder_ / "repo").string(), "shallow"},
      "");
  gemv("full").seconds += kMs;
  write("shallow/library/source.json", Json(engine_).dump());
  const Outcome outcome = compare("HEAD --json", "shallow");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_EQ(outcome.json()["cells"][0]["environment_b"]["dirty"], "true");
}

TEST_F(Branches, AMatrixGetsARowForEachCellAndAReceipt) {
  git({"branch", "a|b<i>@you"});
  const Outcome outcome =
      compare("base 'a|b<i>@you' --batch 1,8 --sampling greedy,seeded --markdown ../receipt.md");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const std::string receipt = read("receipt.md");
  for (const char* cell : {"batch 1, context 512, greedy", "batch 8, context 512, seeded"}) {
    EXPECT_THAT(outcome.out, HasSubstr(cell));
    EXPECT_THAT(receipt, HasSubstr(cell));
  }
  for (const char* part :
       {"**Passed.**", "### Speed", "### Exactness", "### Not run", "### Environment",
        "| device | simulator | simulator |", "| side | base | a\\|b\\<i\\>@<!-- -->you |"}) {
    EXPECT_THAT(receipt, HasSubstr(part));
  }
  EXPECT_EQ(Abba(folder_, "show", in_repo()).finish().out, outcome.out);
  EXPECT_THAT(compare("base main --markdown").out, testing::StartsWith("## abba compare"));
}

TEST_F(Branches, BadInputIsRefusedBeforeAnythingIsBuilt) {
  expect_refused("base nowhere", "'nowhere' names no commit");
  expect_refused("base main:abba.json", "names no commit");
  expect_refused("base --worker-a true", "cannot go with git refs");
  expect_refused("--plan-b plain --fresh", "--fresh needs git refs");
  expect_refused("--markdown base main", "took the ref 'base' for its file");
  expect_refused("base --markdown --json", "--json needs a file after --markdown");
  expect_refused("base --markdown nowhere/receipt.md", "cannot write 'nowhere/receipt.md'");
  expect_refused("base --batch 1,,2", "--batch takes a whole number");
  expect_refused("base --batch $(seq -s, 40) --context $(seq -s, 40)", "1000 cells at most");
  write("repo/abba.json", R"({"worker": "true", "biuld": "make"})");
  expect_refused("base", "'build'");
  write("repo/abba.json", R"({"build": "make"})");
  expect_refused("base", "worker");
  EXPECT_FALSE(fs::exists(folder_ / "cache"));
}

TEST_F(Branches, ATableThatWasNeverCommittedIsNotTakenForTheDefault) {
  project_["table"] = "built.table";
  commit("forgot");
  const Outcome outcome = compare("base forgot");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("forgot has no table 'built.table'"));
}

TEST_F(Branches, ACacheIsNeverMadeAmongOtherFiles) {
  fs::create_directories(folder_ / "mine/worktree-3");
  write("mine/worktree-3/draft", "a day's work");
  expect_refused("base main --cache ../mine", "'../mine', which holds other files");
  EXPECT_EQ(read("mine/worktree-3/draft"), "a day's work");
}

TEST_F(Branches, TheReceiptIsNoChangeToTheWorkingTree) {
  const Json cell = compare("main --markdown receipt.md --json").json()["cells"][0];
  EXPECT_EQ(cell["environment_b"]["dirty"], "false");
}

TEST_F(Branches, ASideThatCannotStartIsNamed) {
  project_["worker"] = "exit 1";
  save();
  EXPECT_THAT(compare("main").err, HasSubstr("could not measure B: the worker exited"));
  const Outcome outcome = compare(". main --batch 1,2 --budget 0.000001s --markdown");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out, HasSubstr("could not measure A: the worker exited"));
}

TEST_F(Branches, ABranchThatOutgrowsTheDeviceIsNotBadInput) {
  gemv("full").flaw = Flaw::kNoMemory;
  save();
  EXPECT_EQ(compare("main").status, 3);
}

TEST_F(Branches, ABuildSeesTheTagsOfACheckoutThatAnotherUserOwns) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give a folder away";
  project_["build"] = "test $(git describe --tags) = owned && cp source.json built.json";
  commit("owned");
  write("gitconfig", "[safe]\ndirectory = " + fs::canonical(folder_ / "repo").string());
  const std::string container = "export GIT_CONFIG_GLOBAL=\"$PWD/gitconfig\"; chown -R 1234 repo;";
  const Outcome outcome = Abba(folder_, "compare main", container + in_repo()).finish();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

using WorktreeCache = CommandTest;

TEST_F(WorktreeCache, KeepsTheMostRecentAndNeverSharesOrRemovesOneInUse) {
  const auto use = [&](const std::string& label) {
    auto worktree = std::make_unique<tuner::Worktree>(folder_, label);
    const bool reused = fs::exists(worktree->tree());
    fs::create_directories(worktree->tree());
    worktree->keep();
    return std::pair(std::move(worktree), reused);
  };
  const auto held = use("held").first;
  EXPECT_NE(use("held").first->tree(), held->tree());
  for (size_t i = 0; i < 2 * tuner::kMostWorktrees; ++i) {
    EXPECT_FALSE(use(std::to_string(i)).second);
    EXPECT_TRUE(use(std::to_string(i)).second);
  }
  EXPECT_TRUE(fs::exists(held->tree()));
  const auto folders = std::ranges::count_if(
      fs::directory_iterator(folder_), [](const auto& entry) { return entry.is_directory(); });
  EXPECT_EQ(static_cast<size_t>(folders), tuner::kMostWorktrees);
}

}  // namespace
}  // namespace abba::simulation
