// The results of vllm bench serve, throughput and latency. Figures are named by their keys.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "results/exchange/harness_json.hpp"
#include "results/exchange/harnesses.hpp"

namespace abba::results {
namespace {

// Each key, and the work that it counts.
constexpr std::array<std::pair<std::string_view, const char*>, 5> kVllmRates{{
    {"output_throughput", "tokens"},
    {"total_token_throughput", "tokens"},
    {"tokens_per_second", "tokens"},
    {"request_throughput", "requests"},
    {"requests_per_second", "requests"},
}};

// As in mean_ttft_ms or p99.9_itl_ms. A standard deviation is no cost.
bool is_vllm_latency(const std::string& key) {
  const bool percentile = key.size() > 1 && key[0] == 'p' && key[1] >= '0' && key[1] <= '9';
  return key.ends_with("_ms") &&
         (percentile || key.starts_with("mean_") || key.starts_with("median_"));
}

// A server that drops requests serves the rest sooner. Older releases, and the results of pooling
// models, have no key "failed".
double failed_requests(const Json& result) {
  if (result.contains("failed")) return positive(result["failed"]).value_or(0);
  if (!result.contains("completed")) return 0;
  return positive(field(result, "num_prompts")).value_or(0) -
         positive(result["completed"]).value_or(0);
}

}  // namespace

void add_vllm_figures(const Json& document, FigureSet& set) {
  const bool is_result =
      document.contains("output_throughput") || document.contains("request_throughput") ||
      document.contains("avg_latency") || document.contains("requests_per_second");
  if (!is_result) return;
  if (document.contains("model_id")) set.model = text_or_empty(document["model_id"]);
  Json settings;
  for (const char* key :
       {"num_prompts", "num_requests", "request_rate", "max_concurrency", "model_id",
        "total_input_tokens", "total_output_tokens", "total_num_tokens"}) {
    if (!field(document, key).is_null()) settings[key] = document[key];
  }
  const double failed = failed_requests(document);
  for (const auto& item : document.items()) {
    Figure figure{.name = item.key(),
                  .parameters = settings,
                  .measured = text_or_empty(field(document, "date"))};
    const auto rate =
        std::ranges::find_if(kVllmRates, [&](const auto& one) { return one.first == figure.name; });
    if (rate != kVllmRates.end()) {
      if (const auto value = positive(item.value())) {
        figure.seconds = 1 / *value;
        figure.metrics = {{rate->second, 1}, {fmt::format("{}_per_second", rate->second), *value}};
      }
    } else if (is_vllm_latency(figure.name)) {
      figure.seconds = positive(item.value(), 1e-3);
      set.environment["time_unit"] = "ms";
    } else if (figure.name == "avg_latency") {
      figure.seconds = positive(item.value());
      figure.samples = positives(field(document, "latencies"));
    } else {
      continue;
    }
    if (failed > 0) figure.failure = fmt::format("{} of its requests failed", failed);
    set.figures.push_back(std::move(figure));
  }
}

}  // namespace abba::results
