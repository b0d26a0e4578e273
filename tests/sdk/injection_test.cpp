#include <csignal>

#include "tests/lab/support.hpp"
#include "tests/support/gpu.hpp"

namespace abba::simulation {
namespace {

bool has_gpu() {
  static const bool found = [] {
    base::ChildProcess probe({test_program("abba-profiled"), "idle"}, [](const std::string&) {});
    probe.read_line(base::steady_seconds() + 120);
    return probe.exit_status() == 0;
  }();
  return found;
}

// The parameter names the program's GPU: "Simulated" or "Cuda".
class Cupti : public CommandTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const bool real = GetParam() == "Cuda";
    std::filesystem::create_symlink(
        test_program(real ? "abba-profiled" : "abba-profiled-simulated"), folder_ / "program");
    ABBA_NEED_GPU(!real || has_gpu(), "no CUDA device");
  }

  // By range and kernel.
  static std::map<std::string, int> launches_in(const Outcome& outcome) {
    std::map<std::string, int> launches;
    const Json report = outcome.json();
    for (const Json& kernel : report["kernels"]) {
      const std::string name = kernel["name"];
      launches[results::text_or_empty(kernel["site"]) + ' ' + name.substr(name.rfind(':') + 1)] +=
          kernel["launches"].get<int>();
    }
    return launches;
  }
  using Launches = std::map<std::string, int>;
};

TEST_P(Cupti, GroupsKernelsByRangeAlsoInGraphsAndThreads) {
  const Outcome outcome = abba("profile --json --trace trace.json -- ./program ranges");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(launches_in(outcome), (Launches{{"outer/inn\u00e9r fill()", 3},
                                            {"thread fill()", 1},
                                            {" scale()", 1},
                                            {"started fill()", 1},
                                            {"first fill()", 5},
                                            {"replay fill()", 5},
                                            {"second scale()", 10}}));
  Json report = outcome.json();
  EXPECT_EQ(report["spoiled"], nullptr);
  EXPECT_NE(report["environment"]["device"], "");
  EXPECT_EQ(report["kernels"][0]["grid"], nullptr);  // It varied.
  const Json& scale = report["kernels"].back();
  EXPECT_EQ(scale["grid"], Json({4, 1, 1}));
  EXPECT_EQ(scale["block"], Json({1024, 1, 1}));
  EXPECT_EQ(scale["shared_bytes"], 2048);
  EXPECT_GT(scale["registers"], 0);
  EXPECT_GT(scale["seconds"], 0);
  EXPECT_GT(scale["theoretical_occupancy"], 0.6);  // Some GPUs have room for 1,536 threads.
  EXPECT_EQ(scale["limiter"], "warps");

  const Json events = Json::parse(read("trace.json"))["traceEvents"];
  EXPECT_EQ(std::ranges::count_if(events, [](const Json& e) { return e["ph"] == "X"; }), 26);
  EXPECT_THAT(abba("show").out, testing::AllOf(HasSubstr("./program"), HasSubstr("::scale()")));
}

TEST_P(Cupti, FollowsChildrenAndKeepsWhatAnAbruptExitHadWaitedFor) {
  const Outcome outcome = abba("profile --json -- sh -c './program & ./program abrupt; wait'");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(launches_in(outcome), (Launches{{" fill()", 2}}));
  EXPECT_THAT(outcome.json()["spoiled"].dump(), HasSubstr("skipped its exit handlers"));
}

TEST_P(Cupti, KeepsKernelsAcrossADeviceReset) {
  const Outcome outcome = abba("profile --json -- ./program reset");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(launches_in(outcome), (Launches{{" fill()", 2}}));
}

TEST_P(Cupti, KeepsTheKernelsOfAProgramThatFails) {
  const Outcome outcome = abba("profile --json -- ./program fail");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("./program exited with status 5"));
  EXPECT_EQ(launches_in(outcome), (Launches{{" fill()", 1}}));
  EXPECT_EQ(outcome.json()["state"], "failed");
}

TEST_P(Cupti, KeepsTheKernelsOfAServerAtCtrlC) {
  Abba running(folder_, "profile --json -- sh -c 'trap \"echo yes >saved\" INT; ./program serve'");
  ASSERT_TRUE(running.wait_for_error_text("serving"));
  running.signal(SIGINT);
  const Outcome outcome = running.finish();
  EXPECT_EQ(outcome.status, 130);
  EXPECT_EQ(read("saved"), "yes\n");
  EXPECT_EQ(launches_in(outcome), (Launches{{" fill()", 1}}));
}

TEST_P(Cupti, SaysWhyThereAreNoKernels) {
  expect_refusal("profile -- ./program idle", "CUDA was started, but nothing was launched", 3);
  expect_refusal("profile --stop-after 100ms -- sleep 600", "no process started CUDA", 3);
  expect_refusal("profile -- ./absent", "cannot start './absent'");
  expect_refusal("profile --trace absent/trace.json -- ./program", "no such folder");
  expect_refusal("profile --worker './program worker'", "--profile-kernels");
  if (GetParam() == "Simulated") {
    expect_refusal("profile -- env ANOTHER_PROFILER=1 ./program", "MULTIPLE_SUBSCRIBERS", 3);
  }
  EXPECT_EQ(abba("runs --json").json()["runs"], Json::array());
}

TEST_P(Cupti, ProfilesEachTrialOfAWorkerButTimesNoneUnderTheLibrary) {
  const Outcome outcome =
      abba("tune --worker './program worker' --bits ignore --profile-kernels --json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  Json report = outcome.json();
  EXPECT_EQ(report["plan"]["site"], "2");
  EXPECT_EQ(launches_in(outcome), (Launches{{"site fill()", 6}})) << outcome.err;
  for (const Json& kernel : report["kernels"])
    EXPECT_EQ(kernel["grid"][0].dump(), kernel["variant"]);
  for (const Json& row : report["trials"]) EXPECT_GT(row["theoretical_occupancy"], 0);
}

using CuptiOnCuda = CommandTest;

TEST_F(CuptiOnCuda, TheExamplesVariantsKeepTheirBitsAndAreProfiled) {
  ABBA_NEED_GPU(has_gpu(), "no CUDA device");
  const Outcome outcome = abba("tune --json --profile-kernels --threshold 20% --worker " +
                               test_program("example-cuda-worker"));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json report = outcome.json();
  EXPECT_EQ(report["trials"].size(), 3);
  for (const Json& row : report["trials"]) {
    EXPECT_EQ(row["bit_exact"], true) << row;
    EXPECT_GT(row["theoretical_occupancy"], 0) << row;
  }
}

INSTANTIATE_TEST_SUITE_P(Injection, Cupti, testing::Values("Simulated", "Cuda"),
                         [](const auto& gpu) { return gpu.param; });

}  // namespace
}  // namespace abba::simulation
