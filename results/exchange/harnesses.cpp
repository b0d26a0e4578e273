#include "results/exchange/harnesses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "results/exchange/benchmark_output.hpp"
#include "results/exchange/json_output.hpp"
#include "results/store/records.hpp"

namespace abba::results {
namespace {

struct Harness {
  Import::Format format;
  std::array<const char*, 2> keys;  // Its output always has both.
  void (*add_figures)(const Json&, FigureSet&);
};

// vLLM's three benchmarks share no key, and a pooling model has no output to count.
constexpr std::array<Harness, 8> kHarnesses{{
    {Import::Format::kPytestBenchmark,
     {R"("machine_info")", R"("benchmarks")"},
     add_pytest_benchmark_figures},
    {Import::Format::kNvbench, {R"("states")", R"("summaries")"}, add_nvbench_figures},
    {Import::Format::kLlamaBatchedBench,
     {R"("pl")", R"("speed_tg")"},
     add_llama_batched_bench_figures},
    {Import::Format::kHyperfine, {R"("command")", R"("exit_codes")"}, add_hyperfine_figures},
    {Import::Format::kVllm, {R"("completed")", R"("output_throughput")"}, add_vllm_figures},
    {Import::Format::kVllm, {R"("completed")", R"("request_throughput")"}, add_vllm_figures},
    {Import::Format::kVllm, {R"("latencies")", R"("avg_latency")"}, add_vllm_figures},
    {Import::Format::kVllm, {R"("num_requests")", R"("requests_per_second")"}, add_vllm_figures},
}};

}  // namespace

std::optional<Import::Format> harness_that_wrote(std::string_view text) {
  if (is_of_llama_bench(text)) return Import::Format::kLlamaBench;
  const auto has = [&](const char* key) { return text.find(key) != std::string_view::npos; };
  // A parameter of a test in pytest may be called "context".
  if (is_of_google_benchmark(text) && !has(R"("machine_info")")) {
    return Import::Format::kGoogleBenchmark;
  }
  for (const Harness& harness : kHarnesses) {
    if (std::ranges::all_of(harness.keys, has)) return harness.format;
  }
  return std::nullopt;
}

FigureSet harness_figures(Import::Format harness, std::string_view output) {
  if (harness == Import::Format::kLlamaBench) return llama_bench_figures(output);
  if (harness == Import::Format::kGoogleBenchmark) return google_benchmark_figures(output);
  const auto reader = std::ranges::find(kHarnesses, harness, &Harness::format);
  if (reader == kHarnesses.end()) {
    throw std::invalid_argument(fmt::format("{} is no benchmark harness", name_of(harness)));
  }
  const JsonOutput json = read_json_output(output);
  FigureSet set{.notices = json.notices, .breaks_off = json.broken_off.has_value()};
  for (const Harness& one : kHarnesses) {
    if (one.format == harness) json.refuse_invalid_with(one.keys[1]);
  }
  for (const Json& document : json.documents) reader->add_figures(document, set);
  if (set.figures.empty()) json.refuse(fmt::format("no result in {}'s JSON", name_of(harness)));
  for (Figure& figure : set.figures) {
    if (figure.name.empty()) throw std::invalid_argument("a result has no name");
    if (!figure.seconds && figure.failure.empty()) figure.failure = "it has no value above 0";
    if (figure.failure.empty()) continue;
    figure = {.name = figure.name, .parameters = figure.parameters, .failure = figure.failure};
  }
  std::erase_if(set.environment, [](const auto& item) { return item.second.empty(); });
  number_namesakes(set.figures);
  return set;
}

std::optional<Rate> rate_of(const Figure& figure) {
  for (const char* name : {"tokens", "requests"}) {
    const std::string work = name, metric = work + "_per_second";
    if (figure.metrics.contains(work) && figure.metrics.contains(metric)) {
      return Rate{metric, work + "/s", figure.metrics.at(work)};
    }
  }
  return std::nullopt;
}

}  // namespace abba::results
