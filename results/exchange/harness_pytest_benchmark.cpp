// pytest --benchmark-json: each test's median time for one call.

#include "results/exchange/harness_json.hpp"
#include "results/exchange/harnesses.hpp"

namespace abba::results {

void add_pytest_benchmark_figures(const Json& document, FigureSet& set) {
  if (!document.contains("machine_info")) return;
  const Json &machine = field(document, "machine_info"), &commit = field(document, "commit_info");
  set.model = text_or_empty(field(commit, "project"));
  set.environment = {{"device", text_or_empty(field(field(machine, "cpu"), "brand_raw"))},
                     {"host_name", text_or_empty(field(machine, "node"))}};
  for (const Json& test : field(document, "benchmarks")) {
    const Json& statistics = field(test, "stats");
    Figure figure{.name = text_or_empty(field(test, "fullname")),
                  .seconds = positive(field(statistics, "median")),
                  .samples = positives(field(statistics, "data")),
                  .measured = text_or_empty(field(document, "datetime"))};
    if (const Json& values = field(test, "params"); values.is_object()) figure.parameters = values;
    if (const auto mean = positive(field(statistics, "mean"))) {
      figure.metrics["mean_seconds"] = *mean;
    }
    set.figures.push_back(std::move(figure));
  }
}

}  // namespace abba::results
