// abba on plain commands. Made-up ones print fixed figures, so their verdicts are certain. Of the
// examples, which time real work, only what does not depend on the clock is asserted.

#include <fmt/format.h>

#include <csignal>

#include "tests/lab/support.hpp"
#include "tuner/workers/command_execution.hpp"

namespace abba::simulation {
namespace {

namespace fs = std::filesystem;
using testing::AnyOf;
using testing::DoubleNear;

class PlainCommands : public CommandTest {
 protected:
  // With a cache of its own.
  Json report_of(const std::string& arguments, const testing::Matcher<int>& status = 0) {
    const Outcome outcome = Abba(folder_, arguments + " --json", kOwnCache).finish();
    EXPECT_THAT(outcome.status, status) << outcome.err;
    return outcome.json();
  }
  int64_t lines_in(const std::string& name) { return std::ranges::count(read(name), '\n'); }
  static double speedup_in(const Json& report) { return report["speedup"]["estimate"]; }

  void copy_examples() { fs::copy(ABBA_SOURCE "/examples/commands", folder_); }
  static void expect_verdicts(const Json& report, const std::vector<std::string>& figures) {
    ASSERT_EQ(report["cells"].size(), figures.size());
    for (size_t i = 0; const Json& cell : report["cells"]) {
      EXPECT_EQ(cell["cell"]["figure"], figures[i++]);
      EXPECT_THAT(cell["verdict"], AnyOf("faster", "slower", "same", "inconclusive"));
      EXPECT_GE(cell["replicates"], 4);
    }
  }

  static constexpr const char* kOwnCache = "export XDG_CACHE_HOME=\"$PWD/cache\";";
};

TEST_F(PlainCommands, TuneByArgumentsVariablesAndCachedBuilds) {
  write("engine.sh", R"sh(
      [ "$1" = broken ] && { echo "no such kernel" >&2; exit 1; }
      [ "$1" = reordered ] && echo other >out.bin || echo same >out.bin
      echo "rate $((WIDTH * THREADS * ${#1}))")sh");
  write("space.json", R"json({
      "name": "engine", "device": "Test GPU",
      "parameters": {"width": [1, 2], "threads": [1, 3], "mode": ["plain", "reordered", "broken"]},
      "constraints": "mode == 'plain' || width * threads == 6",
      "build": "echo >>builds; { echo WIDTH={width}; cat engine.sh; } >{build}/engine",
      "sources": "engine.sh",
      "command": ["sh", "{build}/engine", "{mode}"], "environment": {"THREADS": "{threads}"},
      "figure_from": "regex:rate (\\d+)", "better": "higher", "bits_from": "file:out.bin"})json");
  const Json report = report_of("tune --space space.json");
  const std::string best = ",threads=3,width=2";
  EXPECT_EQ(report["plan"]["command"], "mode=plain" + best);
  EXPECT_THAT(speedup_in(report), DoubleNear(6, 1e-9));
  EXPECT_EQ(report["bit_exact"], true);
  EXPECT_EQ(trial(report, "command", "mode=reordered" + best)["status"], "changes-bits");
  EXPECT_THAT(trial(report, "command", "mode=broken" + best)["reason"],
              HasSubstr("no such kernel"));
  EXPECT_EQ(lines_in("builds"), 2);

  ASSERT_EQ(abba("dispatch --output table.json").status, 0);
  const Json entry = Json::parse(read("table.json"))["entries"][0];
  EXPECT_EQ(entry["device"], "Test GPU");
  EXPECT_EQ(entry["model"], "engine");
  EXPECT_EQ(entry["variant"], "mode=plain" + best);

  const std::string again = "tune --space space.json --max-variants 0";
  EXPECT_EQ(speedup_in(report_of(again + " --baseline table.json")), 1);
  EXPECT_EQ(lines_in("builds"), 2);
  write("engine.sh", read("engine.sh") + "\n# edited");
  EXPECT_EQ(report_of(again + " --db other.db")["plan"]["command"], "mode=plain,threads=1,width=1");
  EXPECT_EQ(lines_in("builds"), 3);
  fs::remove(folder_ / "engine.sh");
  expect_refusal(again, "space.json: 'sources' has");
}

TEST_F(PlainCommands, SayWhenABuildIsReusedAndRebuildWhenFresh) {
  write("unlisted", "echo $((N == 1 ? 2 : 1))");
  write("space.json", R"json({"parameters": {"n": [1, 2]}, "sources": "space.json",
      "build": "(echo N={n}; cat unlisted) >{build}/run", "command": "sh {build}/run",
      "figure_from": "regex:(\\d)", "better": "lower"})json");
  const auto tune = [&](const std::string& more) {
    return Abba(folder_, "tune --space space.json --bits ignore --json " + more, kOwnCache)
        .finish();
  };
  EXPECT_THAT(tune("").err, testing::Not(HasSubstr("reusing")));
  write("unlisted", "echo $((N == 1 ? 2 : 9))");
  const Outcome stale = tune("");
  EXPECT_THAT(stale.err, HasSubstr("reusing an earlier build of n=1"));
  EXPECT_EQ(stale.json()["plan"]["command"], "n=2");
  EXPECT_EQ(tune("--fresh").json()["plan"]["command"], "n=1");
  EXPECT_EQ(tune("--db other.db").json()["plan"]["command"], "n=1");
}

TEST_F(PlainCommands, TheLastTuneIsTheNewestWhateverTheClockSaidBefore) {
  write("space.json", R"json({"parameters": {"n": [1, 2]}, "command": "expr {n} % $(cat by) + 1",
      "figure_from": "regex:(\\d)", "better": "lower"})json");
  write("by", "2");
  ASSERT_EQ(report_of("tune --space space.json --bits ignore")["plan"]["command"], "n=2");
  results::Database(folder_ / "abba.db", results::Database::Access::kWrite)
      .query(
          "UPDATE runs SET started = '2999-01-01T00:00:00.000Z', finished = "
          "'2999-01-01T00:00:09.000Z'");
  write("by", "3");
  ASSERT_EQ(report_of("tune --space space.json --bits ignore")["plan"]["command"], "n=1");
  const Outcome table = abba("dispatch");
  EXPECT_EQ(table.json()["entries"][0]["variant"], "n=1");
  EXPECT_THAT(table.err, HasSubstr("run 1 is dated 2999-01-01"));
}

TEST_F(PlainCommands, GetANewFileForGoogleBenchmarksResultsInEveryRun) {
  write("engine.sh", R"sh(
      [ -s "$BENCHMARK_OUT" ] && exit 1
      echo "$BENCHMARK_OUT" >last
      printf '{"context": {}, "benchmarks": [{"name": "x", "real_time": %d, "time_unit": "s"}]}' $1 >"$BENCHMARK_OUT")sh");
  EXPECT_EQ(
      report_of("compare --command-a 'sh engine.sh 1' --command-b 'sh engine.sh 2'", 1)["verdict"],
      "slower");
  EXPECT_FALSE(fs::exists(read("last").substr(0, read("last").find('\n'))));
}

TEST_F(PlainCommands, TuneEachFigureAndResumeThoseThatAreLeft) {
  // A cell's own benchmark is in the filter, so this can hang in the middle of the second's tune.
  write("engine.sh", R"sh(
      if [ "$BENCHMARK_FILTER $1" = '^y$ 2' ] && [ ! -e hung ]; then echo >hung; sleep 99; fi
      row='{"name": "%s", "real_time": %d, "time_unit": "s"}'
      printf "{\"context\": {}, \"benchmarks\": [$row, $row, $row]}" x $1 y $((3 - $1)) z $2)sh");
  write("space.json", R"({"parameters": {"n": [1, 2]}, "command": "sh engine.sh {n} {batch}"})");
  expect_refusal("tune --space space.json", "--bits ignore tunes it unchecked");
  expect_refusal("tune --space space.json --bits ignore --figure xx", "the nearest is 'x'");

  Abba first(folder_, "tune --space space.json --bits ignore --batch 7");
  ASSERT_TRUE(first.wait_until([&] { return fs::exists(folder_ / "hung"); }));
  first.signal(SIGINT);
  ASSERT_EQ(first.finish().status, 130);

  const Json report = report_of("tune --space space.json --resume");
  EXPECT_EQ(report["run"], 2);
  EXPECT_EQ(report["cells"].size(), 2);
  EXPECT_EQ(report["bit_exact"], nullptr);
  EXPECT_EQ(query("SELECT model, batch, variant FROM chosen_variants ORDER BY run_id"), R"([
      {"model": "space/x", "batch": 7, "variant": "n=1"},
      {"model": "space/y", "batch": 7, "variant": "n=2"},
      {"model": "space/z", "batch": 7, "variant": "n=1"}])"_json);
  EXPECT_EQ(query("SELECT DISTINCT seconds FROM raw_samples WHERE run_id = 3")[0]["seconds"], 7);
}

TEST_F(PlainCommands, CompareEveryFigureFromTheSameRuns) {
  write("engine.sh",
        R"(echo >>runs; echo "{\"ms\": {\"up\": $1, \"down\": $2, \"flat\": 5.003}}")");
  const Json report = report_of(
      "compare --command-a 'sh engine.sh 4 4' --command-b 'sh engine.sh 2 8' "
      "--figure-from json:/ms --better lower",
      1);
  std::map<std::string, std::string> verdicts;
  for (const Json& cell : report["cells"]) verdicts[cell["cell"]["figure"]] = cell["verdict"];
  EXPECT_EQ(Json(verdicts), Json({{"up", "faster"}, {"down", "slower"}, {"flat", "same"}}));
  EXPECT_THAT(speedup_in(report), DoubleNear(0.5, 1e-9));
  EXPECT_EQ(report["bit_exact"], nullptr);
  const int samples = 4 * report["blocks"].get<int>();
  EXPECT_LT(lines_in("runs"), samples / 2);
}

TEST_F(PlainCommands, CompareBitsFromAFieldOrAFile) {
  const std::string sides =
      "compare --command-a 'echo t=2 sum=1 | tee out' --command-b 'echo t=4 sum=2 | tee out' "
      "--figure-from 'regex:t=(.)' --better higher ";
  const Json changed = report_of(sides + "--bits-from 'regex:sum=(.)'", 1);
  EXPECT_EQ(changed["verdict"], "faster");
  EXPECT_EQ(changed["fault"], "changes-bits");
  EXPECT_EQ(report_of(sides + "--bits-from regex:sum")["bit_exact"], true);
  EXPECT_EQ(report_of(sides + "--bits-from file:out", 1)["bit_exact"], false);

  write("stale", "left by another run");
  const Outcome stale = abba(sides + "--bits-from file:stale");
  EXPECT_EQ(stale.status, 3);
  EXPECT_THAT(stale.err, HasSubstr("it wrote nothing to 'stale'"));
}

TEST_F(PlainCommands, FallBackOnTheWallTimeAndSaySo) {
  const Json cell = report_of("compare --command-a true --command-b 'sleep 0.02' --budget 1ms",
                              AnyOf(1, 3))["cells"][0];
  EXPECT_GE(cell["seconds_b"], 0.02);
  EXPECT_THAT(cell["notes"].dump(), HasSubstr("the figure is the wall time"));
}

TEST_F(PlainCommands, ThatMisbehaveGetOneClearLine) {
  const auto expect = [&](const std::string& command, const std::string& cause, int status = 3,
                          const char* more = "") {
    expect_refusal(fmt::format("compare --command-a '{0}' --command-b '{0}' {1}", command, more),
                   cause, status);
  };
  const char* pointer = "--figure-from json:/t --better lower";
  expect("true", "no JSON on standard output; it printed nothing", 3, pointer);
  expect(R"(echo {\"t\": 0})", "'0' is not a number above 0", 3, pointer);
  expect("echo no model >&2; exit 7", "exited with status 7; it last said: no model");
  expect("kill -SEGV $$", "died (Segmentation fault)");
  expect("no-such-program", "not found", 2);
  expect("yes", "printed more than 64 MiB");
  expect("yes >&2", "printed more than 64 MiB");
  expect("sleep 99", "did not end within 0.2 s (--timeout)", 3, "--timeout 200ms");
  expect("echo \"| test | t/s |\"", "give it -o json", 2);
  expect("true", "--better is missing", 2, "--figure-from json:/t");
  expect("true", "--worker-a excludes --command-a", 2, "--worker-a w");
  expect_refusal("compare --command-a true", "--command-a requires --command-b");
}

TEST_F(PlainCommands, LeaveNoProcessBehind) {
  const auto expect_gone = [&] {
    ASSERT_NE(read("pid"), "");
    EXPECT_FALSE(fs::exists(fmt::format("/proc/{}", std::stoi(read("pid")))));
    fs::remove(folder_ / "pid");
  };
  const std::string daemon = "compare --command-b true --command-a 'setsid sleep 99 & echo $! >pid";
  expect_refusal(daemon + "'", "running, which was stopped", 3);
  expect_gone();

  Abba waiting(folder_, daemon + "; wait'");
  ASSERT_TRUE(waiting.wait_until([&] { return !read("pid").empty(); }));
  waiting.signal(SIGINT);
  EXPECT_EQ(waiting.finish().status, 130);
  expect_gone();
}

TEST_F(PlainCommands, ExampleSpaceIsTunedWithItsBitsChecked) {
  copy_examples();
  const Json report = report_of("tune --space matvec.json --threshold 50%");
  EXPECT_EQ(report["trials"].size(), 5);
  EXPECT_EQ(report["bit_exact"], true);
  for (const Json& trial : report["trials"]) {
    const std::string variant = trial["variant"];
    EXPECT_EQ(trial["status"] == "changes-bits", variant.starts_with("chunk=128"));
  }
}

TEST_F(PlainCommands, ExampleBuildsOfGoogleBenchmarkGetAVerdictForEachBenchmark) {
  fs::create_symlink(test_program("matvec-benchmark-1"), folder_ / "old");
  fs::create_symlink(test_program("matvec-benchmark-4"), folder_ / "new");
  expect_verdicts(
      report_of("compare --command-a ./old --command-b ./new --threshold 50%", AnyOf(0, 1, 3)),
      {"product/128/min_time:0.010", "product/512/min_time:0.010"});
}

TEST_F(PlainCommands, ExampleOfLlamaBenchIsTunedAndCompared) {
  if (std::system("command -v llama-bench >/dev/null") != 0) {
    GTEST_SKIP() << "llama-bench is not on the path";
  }
  copy_examples();
  tuner::execute({.arguments = {"python3", ABBA_SOURCE "/tests/commands/tiny_gguf.py",
                                folder_ / "model.gguf"}});
  const Json tuned = report_of(
      "tune --space llama-bench.json --bits ignore --figure tg16 --max-variants 1 --threshold 50%");
  EXPECT_THAT(tuned["plan"]["command"], testing::MatchesRegex("flash=[01],threads=[12]"));
  EXPECT_GT(tuned["tokens_per_second"], 0);

  expect_verdicts(
      report_of(fmt::format("compare --command-a '{0} 0' --command-b '{0} 1' "
                            "--threshold 50%",
                            "llama-bench -m model.gguf -p 4 -n 4 -r 1 -t 1 -o json -fa"),
                AnyOf(0, 1, 3)),
      {"pp4", "tg4"});
}

}  // namespace
}  // namespace abba::simulation
