// Results among log lines, cut short, or damaged.

#include "results/exchange/json_output.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "results/exchange/benchmark_output.hpp"

namespace abba::results {
namespace {

// As Google Benchmark prints: `log` lands after the bracket, and straight after each entry.
std::string benchmark_report(int benchmarks, const std::string& log = "",
                             const std::string& counter = "1") {
  std::string text = "{\n  \"context\": {\n    \"num_cpus\": 2\n  },\n  \"benchmarks\": [\n";
  for (int i = 1; i <= benchmarks; ++i) {
    text += fmt::format(
        "{}{}    {{\n      \"name\": \"b{}\",\n      \"count\": {},\n"
        "      \"real_time\": {},\n      \"time_unit\": \"s\"\n    }}",
        log, i > 1 ? ",\n" : "", i, counter, i);
  }
  return text + "\n  ]\n}\n";
}

std::vector<double> seconds_of(const FigureSet& set) {
  std::vector<double> seconds;
  for (const Figure& figure : set.figures) seconds.push_back(figure.seconds.value_or(-1));
  return seconds;
}

auto refuses_with(const std::string& cause) {
  return testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(cause));
}

TEST(JsonOutput, SkipsLogLinesWithinADocumentAndSaysSo) {
  for (const std::string log : {"workspace ready", "[INFO] 3 of {4", "  Device 0: \"H100\", ok"}) {
    const FigureSet set = google_benchmark_figures(benchmark_report(3, log + "\n"));
    EXPECT_THAT(seconds_of(set), testing::ElementsAre(1, 2, 3)) << log;
    EXPECT_THAT(set.notices, testing::ElementsAre(testing::StartsWith("line 6 ('")));
  }
  EXPECT_THAT(google_benchmark_figures("step [\n" + benchmark_report(1) + "done [1/1]\n").notices,
              testing::IsEmpty());
}

TEST(JsonOutput, TakesEverySpellingOfANumberThatIsNotFinite) {
  for (const char* number : {"nan", "-nan", "inf", "-inf", "-nan(ind)", "NaN", "-Infinity"}) {
    const FigureSet set = google_benchmark_figures(benchmark_report(1, "", number));
    EXPECT_THAT(seconds_of(set), testing::ElementsAre(1)) << number;
    EXPECT_FALSE(set.figures[0].metrics.contains("count"));
    EXPECT_THAT(set.notices, testing::ElementsAre(testing::StartsWith("line 8 ")));
  }
}

TEST(JsonOutput, NamesTheLineThatCannotBeRead) {
  for (const std::string number : {"1,000", "1 000", "1'000", "many"}) {
    EXPECT_THAT([&] { google_benchmark_figures("log\n" + benchmark_report(2, "", number)); },
                refuses_with("invalid at line 9 ('\"count\": " + number + ",')"));
  }
  EXPECT_THAT([] { llama_bench_figures("{\"n_gen\": 1, \"avg_ts\": 2}\n{\"avg_ts\": 2,5}\n"); },
              refuses_with("line 2"));
}

RC_GTEST_PROP(JsonOutput, GivesTheWholeEntriesOfOutputThatBreaksOff, ()) {
  const std::string text = benchmark_report(4, *rc::gen::element<std::string>("", "ready\n"));
  const size_t first_end = text.find("    }") + 5;
  const std::string cut = text.substr(
      0, *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(first_end, text.size() - 1)));
  std::vector<double> whole;
  for (size_t at = 0; (at = cut.find("    }", at)) != std::string::npos; ++at) {
    whole.push_back(static_cast<double>(whole.size() + 1));
  }
  const FigureSet set = google_benchmark_figures(cut);
  RC_ASSERT(seconds_of(set) == whole);
  RC_ASSERT(set.breaks_off);
}

RC_GTEST_PROP(JsonOutput, FindsADocumentAfterAnyLog, ()) {
  const auto log =
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("{}[]\",: 1en\\")));
  const std::string text = "log " + log + "\n{\"ms\": [1, 2]}\n";
  const std::vector<Json> documents = read_json_output(text).documents;
  RC_ASSERT(!documents.empty());
  RC_ASSERT(documents.back().dump() == R"({"ms":[1,2]})");
}

}  // namespace
}  // namespace abba::results
