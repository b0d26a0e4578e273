// The `abba` program, on the simulator as a child process.

#include <fmt/format.h>

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

using testing::Not;
using Commands = CommandTest;

TEST_F(Commands, EveryHelpHasAnExample) {
  for (const std::string command : {"", "tune", "compare", "calibrate", "decode", "verify", "bench",
                                    "dispatch", "runs", "show"}) {
    const Outcome help = abba(command + " --help");
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, HasSubstr("Example:\n  abba " + command));
  }
}

TEST_F(Commands, ATuneIsShownAgainAsItWasPrinted) {
  const Outcome tuned = abba("tune --worker " + worker(small_engine()));
  ASSERT_EQ(tuned.status, 0) << tuned.err;
  for (const char* part : {"seeded random weights", "pipelined", "gemv=tensor",
                           "256 against 1,024 threads", "plain", "tokens/s"}) {
    EXPECT_THAT(tuned.out, HasSubstr(part));
  }

  EXPECT_EQ(abba("show 1").out, tuned.out);
  const Json run = abba("runs --json").json()["runs"].at(0);
  EXPECT_EQ(run["kind"], "tune");
  EXPECT_EQ(run["state"], "complete");
}

TEST_F(Commands, DecodeRunsFromATableAndSaysWhenItFallsBack) {
  Engine engine = small_engine();
  const std::string on_worker = " --json --worker " + worker(engine);
  const Json tuned = abba("tune --bits tolerate" + on_worker).json();
  ASSERT_EQ(abba("dispatch --output table.json").status, 0);
  EXPECT_EQ(abba("dispatch").out, read("table.json"));

  const Outcome exact = abba("decode --plan table.json" + on_worker);
  EXPECT_EQ(exact.json()["plan"], tuned["plan"]);
  EXPECT_EQ(exact.json()["bits"][0], tuned["bits"]);
  EXPECT_EQ(exact.err, "");

  const Outcome other = abba("decode --plan table.json --batch 2" + on_worker);
  EXPECT_EQ(other.json()["plan"]["gemv"], "tensor");  // The default is of another class.
  EXPECT_EQ(other.json()["fallbacks"], Json({"gemv", "norm"}));
  EXPECT_THAT(other.err, HasSubstr("fell back"));

  write("cut.json", read("table.json").substr(0, 200));
  expect_refusal("decode --plan cut.json" + on_worker, "cut.json: not valid JSON");
  write("newer.json", R"({"format": 2, "entries": []})");
  expect_refusal("decode --plan newer.json" + on_worker, "newer abba");
  engine.sites[0].variants[3].fingerprint = "edited";
  expect_refusal("decode --plan table.json --worker " + worker(engine), "stale", 1);
}

TEST_F(Commands, PromptsGoToEverySequenceOrToEachItsOwn) {
  const std::string decode = "decode --json --worker " + worker(small_engine());
  EXPECT_EQ(abba(decode + " --batch 2 --prompt-ids 1,2").json()["tokens"],
            Json::parse("[[1,2],[1,2]]"));
  EXPECT_EQ(abba(decode + " --prompt-ids '[1, 2]' --prompt-ids 3").json()["tokens"],
            Json::parse("[[1,2],[3]]"));
  expect_refusal(decode + " --batch 3 --prompt-ids 1 --prompt-ids 2", "batch of 3");
  expect_refusal(decode + " --prompt-ids 1,two", "'two'");
}

TEST_F(Commands, VerifyIsRecordedAndFailsOnAFailedCheck) {
  Engine engine = small_engine();
  EXPECT_EQ(abba("verify --worker " + worker(engine)).status, 0);
  engine.sites[0].variants[1].flaw = Flaw::kNan;
  const Outcome failed = abba("verify --json --worker " + worker(engine));
  EXPECT_EQ(failed.status, 1);
  EXPECT_EQ(failed.json()["checks"][1]["passed"], false);
  EXPECT_GT(failed.json()["checks"][1]["tolerance_used"], 1);
  EXPECT_EQ(query("SELECT * FROM checks").size(), 12U);
}

TEST_F(Commands, CompareGatesOnSpeedAndBits) {
  const std::string compare = "compare --json --worker " + worker(small_engine());
  write("fast.json", R"({"gemv": "pipelined"})");
  write("reordered.json", R"({"gemv": "tensor"})");
  const auto expect = [&](const std::string& sides, const char* verdict, bool bit_exact,
                          int status) {
    const Outcome outcome = abba(compare + sides);
    EXPECT_EQ(outcome.json()["verdict"], verdict) << sides;
    EXPECT_EQ(outcome.json()["bit_exact"], bit_exact) << sides;
    EXPECT_EQ(outcome.status, status) << sides;
  };
  expect(" --plan-b default", "same", true, 0);
  expect(" --plan-b fast.json", "faster", true, 0);
  expect(" --plan-b plain", "slower", true, 1);
  expect(" --plan-b reordered.json", "faster", false, 1);
  expect(" --plan-b reordered.json --bits tolerate", "faster", false, 0);
  expect(" --plan-b default --budget 0.001ms", "inconclusive", true, 3);
}

TEST_F(Commands, TwoWorkersAreComparedAcrossFreshProcesses) {
  const std::string plain = worker(small_engine());
  const Outcome outcome =
      abba(fmt::format("compare --json --worker-a {0} --worker-b '\"{1}\" 1.01 '{0}", plain,
                       test_program("abba-slow-worker")));
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  const Json report = outcome.json();
  EXPECT_EQ(report["verdict"], "slower");
  EXPECT_NEAR(report["speedup"]["estimate"].get<double>(), 1 / 1.01, 0.002);
  EXPECT_TRUE(report["measuring_seconds"].is_number());
  EXPECT_EQ(std::ranges::count(read("engine.json.pids"), '\n'),
            2 + 2 * report["cells"][0]["replicates"].get<int>());
}

TEST_F(Commands, CalibrateRecoversTheMachinesNoise) {
  Engine engine = small_engine();
  engine.machine = {.noise = 0.003, .instance_bias = 0.002};
  const Json report = abba("calibrate --json --comparisons 12 --worker " + worker(engine)).json();
  EXPECT_EQ(report["comparisons"].size(), 12U);
  EXPECT_EQ(report["false_verdicts"], 0);
  EXPECT_NEAR(report["run_noise"].get<double>(), 0.0036, 0.0006);
  EXPECT_NEAR(report["replicate_noise"].get<double>(), 0.0033, 0.0006);
  EXPECT_GT(report["resolutions"][0]["seconds"], report["resolutions"][2]["seconds"]);
}

TEST_F(Commands, NamesStayText) {
  const std::string name = "x'); DROP TABLE runs; --\x1b[2J\n{}";
  const Outcome outcome =
      abba("tune --worker " + worker({.sites = {{name, {{"a", 2 * kMs}, {name, kMs}}}}}));
  EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("\x1b")));
  EXPECT_THAT(outcome.out, HasSubstr(R"(\x1b[2J\x0a{})"));
  EXPECT_EQ(abba("dispatch").json()["entries"][0]["variant"], name);
}

TEST_F(Commands, BadUsageGetsOneLine) {
  const std::string tune = "tune --worker " + worker(small_engine());
  expect_refusal("", "a command is needed");
  expect_refusal("tune --bogus", "--bogus");
  expect_refusal("runs", "no such file");
  expect_refusal(tune + " --budget soon", "--budget takes a duration");
  expect_refusal(tune + " --threshold 0.5", "percentage");
  expect_refusal(tune + " --batch 0", "--batch");
  expect_refusal(tune + " --bits some", "keep|tolerate|ignore");
  expect_refusal(tune + " --temperature 2", "--sampling seeded");
  expect_refusal(tune + " --site nope", "the sites are gemv, norm");
  expect_refusal(tune + " --pin gemv", "SITE=VARIANT");
  expect_refusal(tune + " --pin gemv=nope", "no variant 'nope'");
  expect_refusal(tune + " --baseline nope", "(default, plain)");
  expect_refusal(tune + " --baseline .", "directory");
  expect_refusal(tune + " --resume 7", "run 7");
  expect_refusal(tune + " --db missing/abba.db", "missing/abba.db");
  write("deep.json", std::string(100'000, '[') + std::string(100'000, ']'));
  expect_refusal(tune + " --start deep.json", "nested deeper");
  expect_refusal("show 3", "no run 3");
  expect_refusal("dispatch", "no complete tune");
  expect_refusal("dispatch --output abba.db", "names the database");
  expect_refusal("bench --bogus", "--bogus");
  EXPECT_EQ(query("SELECT * FROM runs").size(), 0U);
}

TEST_F(Commands, ABrokenWorkerGetsOneLine) {
  const auto replying = [&](const std::string& reply) {
    write("reply", reply + "\n");
    return std::string("tune --worker 'read _; cat reply; read _'");
  };
  expect_refusal("tune --worker ./no-such-worker", "no-such-worker");
  expect_refusal("tune --worker 'echo no licence >&2; exit 9'",
                 "status 9 during 'describe'; it last said: no licence", 3);
  expect_refusal("tune --worker 'sleep 60' --setup-timeout 50ms", "did not answer", 3);
  expect_refusal("tune --worker yes --setup-timeout 50ms", "did not answer", 3);
  expect_refusal(replying(R"({"id":1,"protocol":2})"), "protocol 2");
  expect_refusal(replying(R"({"id":1,"protocol":NaN})"), "malformed", 3);
  expect_refusal(replying(R"(loading...{"id":1,"protocol":1})"), "'workload' is missing", 3);
  expect_refusal(replying(R"({"id":1,"error":"no such model","kind":"invalid-input"})"),
                 "no such model");
  expect_refusal(replying(R"({"id":1,"protocol":1,"workload":"w","environment":{"device":"d"},)"
                          R"("sites":[{"name":"s","default":"x","variants":[]}]})"),
                 "no variant 'x'");
}

}  // namespace
}  // namespace abba::simulation
