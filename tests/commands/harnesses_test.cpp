// The fixtures of hyperfine 1.20, pytest-benchmark 5.3 and llama-batched-bench are real output.
// Those of nvbench and vLLM are made up, with the keys that their sources write.

#include "results/exchange/harnesses.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

constexpr std::array kHarnessFixtures{"hyperfine.json", "llama-batched-bench.jsonl", "nvbench.json",
                                      "pytest-benchmark.json", "vllm.json"};

std::string fixture(const std::string& name) {
  return base::read_text_file(ABBA_SOURCE "/tests/commands/fixtures/" + name, 1 << 20);
}

results::FigureSet figures_in(const std::string& text) {
  return results::harness_figures(results::harness_that_wrote(text).value(), text);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(Harnesses, ATunersFormatIsRefused) {
  for (const auto format : {results::Import::Format::kKernelTuner, results::Import::Format::kT4}) {
    EXPECT_THROW(results::harness_figures(format, fixture("vllm.json")), std::invalid_argument);
  }
}

TEST(Harnesses, HyperfineGivesMediansAndNoFigureForAFailingCommand) {
  const auto figures = figures_in(fixture("hyperfine.json")).figures;
  ASSERT_EQ(figures.size(), 2);
  EXPECT_EQ(figures[0].name, "sleep 0.01");
  EXPECT_EQ(figures[0].seconds, 0.011476970000000001);
  EXPECT_EQ(figures[0].samples.size(), 3);
  EXPECT_EQ(figures[1].parameters["n"], "2");

  const auto failed =
      figures_in(R"({"results": [{"command": "x", "median": 1, "exit_codes": [0, null, 2]}]})");
  EXPECT_EQ(failed.figures.at(0).failure, "2 of its 3 runs failed");
  EXPECT_EQ(failed.figures.at(0).seconds, std::nullopt);
}

TEST(Harnesses, PytestBenchmarkIsReadFromTheMiddleOfItsReport) {
  const std::string json = replaced(fixture("pytest-benchmark.json"), "\"n\"", "\"context\"");
  const results::FigureSet set = figures_in("..   [100%]" + json + "\n2 passed in 0.43s\n");
  ASSERT_EQ(set.figures.size(), 2);
  EXPECT_EQ(set.figures[0].name, "test_sum.py::test_sum[10]");
  EXPECT_EQ(set.figures[0].seconds, 2.3339998733717948e-07);
  EXPECT_EQ(set.environment.at("device"), "AMD EPYC");
}

TEST(Harnesses, LlamaBatchedBenchsRatesGiveItsOwnTimes) {
  const auto figures = figures_in(fixture("llama-batched-bench.jsonl")).figures;
  ASSERT_EQ(figures.size(), 4);
  EXPECT_EQ(figures[2].name, "pp8 tg4 b2 S_PP");
  EXPECT_NEAR(figures[2].seconds.value_or(0), 0.007161, 1e-6);
  EXPECT_NEAR(figures[3].seconds.value_or(0), 0.002966, 1e-6);
}

TEST(Harnesses, NvbenchGivesTheColdGpuTimeOfTheDeviceThatRan) {
  const results::FigureSet set = figures_in(fixture("nvbench.json"));
  ASSERT_EQ(set.figures.size(), 2);
  EXPECT_EQ(set.figures[0].name, "gemv Device=1 Rows=2^10");
  EXPECT_EQ(set.figures[0].seconds, 2.5e-05);
  EXPECT_EQ(set.figures[1].failure, "skipped: too large");
  EXPECT_EQ(set.environment.at("device"), "Test GPU");
  EXPECT_EQ(set.model, "kernels");
}

TEST(Harnesses, VllmGivesRatesAndLatenciesUnlessRequestsFailed) {
  std::map<std::string, double> seconds;
  for (const auto& one : figures_in(fixture("vllm.json")).figures) {
    seconds[one.name] = one.seconds.value_or(0);
  }
  EXPECT_EQ(seconds, (std::map<std::string, double>{{"mean_ttft_ms", 41 * 1e-3},
                                                    {"median_tpot_ms", 6.25 * 1e-3},
                                                    {"output_throughput", 1 / 320.0},
                                                    {"p99_ttft_ms", 52 * 1e-3},
                                                    {"request_throughput", 1 / 2.5}}));
  for (const char* counts : {R"("completed": 17, "failed": 3)", R"("completed": 17)"}) {
    const std::string text =
        replaced(fixture("vllm.json"), R"("completed": 20, "failed": 0)", counts);
    EXPECT_EQ(figures_in(text).figures.at(0).failure, "3 of its requests failed");
  }
  const auto pooled = figures_in(R"({"num_prompts": 8, "completed": 8, "request_throughput": 4})");
  EXPECT_EQ(pooled.figures.at(0).seconds, 0.25);
  EXPECT_EQ(figures_in(R"({"avg_latency": 2, "latencies": [1, 3]})").figures.at(0).seconds, 2);
  EXPECT_EQ(figures_in(R"({"num_requests": 8, "requests_per_second": 4})").figures.at(0).seconds,
            0.25);
}

RC_GTEST_PROP(Harnesses, AValueOfAnyOtherTypeIsReadOrRefused, ()) {
  const std::string text = fixture(*rc::gen::elementOf(kHarnessFixtures));
  Json document =
      Json::parse(text.starts_with(R"({"n_kv)") ? text.substr(0, text.find('\n')) : text);
  const Json leaves = document.flatten();
  Json::json_pointer place(
      std::next(leaves.begin(), *rc::gen::inRange<int>(0, static_cast<int>(leaves.size()))).key());
  if (*rc::gen::arbitrary<bool>()) place = place.parent_pointer();
  document[place] =
      Json::parse(*rc::gen::element("null", "-1", "0", "\"x\"", "[1]", "{\"a\": []}"));
  const results::Import::Format harness = results::harness_that_wrote(text).value();
  try {
    for (const results::Figure& figure :
         results::harness_figures(harness, document.dump()).figures) {
      RC_ASSERT(figure.failure.empty() == (figure.seconds.value_or(0) > 0));
    }
  } catch (const std::invalid_argument& refusal) {
    RC_ASSERT(std::string(refusal.what()).find("no ") != std::string::npos);
  }
}

using HarnessCommands = CommandTest;

TEST_F(HarnessCommands, EachIsImportedAndRecognisedInACommandsOutput) {
  for (const char* file : kHarnessFixtures) {
    const std::string name = file, format = name.substr(0, name.find('.'));
    write(name, fixture(name));
    ASSERT_EQ(abba("import " + name).status, 0);
    EXPECT_EQ(abba("show --json").json()["format"], format);
    const Json report =
        abba(fmt::format("compare --command-a 'cat {0}' --command-b 'cat {0}' --json "
                         "--min-replicates 4",
                         name))
            .json();
    EXPECT_EQ(report["environment"]["figure_from"], format);
    EXPECT_EQ(report["cells"][0]["speedup"]["estimate"], 1);
  }
  EXPECT_THAT(abba("runs").out, testing::Not(HasSubstr("context")));
}

TEST_F(HarnessCommands, FiguresHaveTheirOwnUnitsAndSidesAreLabelledByWhatDiffers) {
  write("old.json", fixture("vllm.json"));
  write("new.json", replaced(fixture("vllm.json"), "320.0", "480.0"));
  const std::string out =
      abba("compare --command-a 'cat -u old.json' --command-b 'cat -u new.json' --min-replicates 4")
          .out;
  EXPECT_THAT(out, HasSubstr("B (-u new.json) against A (-u old.json)"));
  for (const char* figure : {"320 tokens/s", "480 tokens/s", "2.5 requests/s", "6.25 ms"}) {
    EXPECT_THAT(out, HasSubstr(figure));
  }
  EXPECT_THAT(out, testing::Not(HasSubstr("profile")));
  EXPECT_THAT(abba("compare --command-a 'cat old.json' --command-b 'cat -u old.json' "
                   "--min-replicates 4 --figure mean_ttft_ms")
                  .out,
              HasSubstr("B (-u) against A (without -u)"));
}

}  // namespace
}  // namespace abba::simulation
