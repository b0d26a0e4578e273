// nvbench --json: each state's mean time, from its first measurement of those in kTimeTags.

#include <array>
#include <set>

#include "base/config_file.hpp"
#include "results/exchange/harness_json.hpp"
#include "results/exchange/harnesses.hpp"

namespace abba::results {
namespace {

constexpr std::array kTimeTags{"nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean",
                               "nv/cpu_only/time/cpu/mean"};

// By tag. nvbench writes its numbers as texts, so that no JSON reader rounds them.
Metrics summaries_of(const Json& state) {
  Metrics metrics;
  for (const Json& summary : field(state, "summaries")) {
    for (const Json& datum : field(summary, "data")) {
      if (field(datum, "name") != "value") continue;
      if (const auto number = base::parse_number(spelled(field(datum, "value")))) {
        metrics[text_or_empty(field(summary, "tag"))] = *number;
      }
    }
  }
  return metrics;
}

Figure figure_of_state(const std::string& benchmark, const Json& state) {
  const std::string axes = text_or_empty(field(state, "name"));
  Figure figure{.name = axes.empty() ? benchmark : benchmark + ' ' + axes,
                .metrics = summaries_of(state)};
  for (const Json& axis : field(state, "axis_values")) {
    figure.parameters[text_or_empty(field(axis, "name"))] = field(axis, "value");
  }
  for (const char* tag : kTimeTags) {
    if (!figure.seconds && figure.metrics.contains(tag)) figure.seconds = figure.metrics.at(tag);
  }
  if (field(state, "is_skipped") == true) {
    figure.failure = "skipped: " + text_or_empty(field(state, "skip_reason"));
  }
  return figure;
}

}  // namespace

void add_nvbench_figures(const Json& document, FigureSet& set) {
  std::set<Json> used;
  for (const Json& benchmark : field(document, "benchmarks")) {
    for (const Json& state : field(benchmark, "states")) {
      set.figures.push_back(figure_of_state(text_or_empty(field(benchmark, "name")), state));
      used.insert(field(state, "device"));
    }
  }
  // The list has every device of the machine.
  const Json& devices = field(document, "devices");
  std::set<std::string> names;
  for (const Json& device : devices) {
    if (devices.size() == 1 || used.contains(field(device, "id"))) {
      names.insert(text_or_empty(field(device, "name")));
    }
  }
  if (names.size() == 1) set.environment["device"] = *names.begin();
  for (const Json& program : field(field(document, "meta"), "argv")) {
    if (set.model.empty()) set.model = std::filesystem::path(text_or_empty(program)).filename();
  }
}

}  // namespace abba::results
