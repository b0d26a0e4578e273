#include "results/exchange/benchmark_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "results/exchange/harness_json.hpp"
#include "results/exchange/json_output.hpp"

namespace abba::results {
namespace {

constexpr size_t kNone = std::string_view::npos;

Figure llama_test(const Json& row) {
  const auto prompt = positive(field(row, "n_prompt")), generated = positive(field(row, "n_gen"));
  Figure figure{.parameters = row, .measured = text_or_empty(field(row, "test_time"))};
  if (prompt) figure.name = fmt::format("pp{}", *prompt);
  if (generated) figure.name += fmt::format("{}tg{}", prompt ? "+" : "", *generated);
  if (figure.name.empty()) throw std::invalid_argument("a test has no 'n_prompt' and no 'n_gen'");
  if (const auto depth = positive(field(row, "n_depth"))) {
    figure.name += fmt::format(" @ d{}", *depth);
  }
  for (const char* key :
       {"test_time", "avg_ns", "stddev_ns", "avg_ts", "stddev_ts", "samples_ns", "samples_ts"}) {
    figure.parameters.erase(key);
  }
  const double tokens = prompt.value_or(0) + generated.value_or(0);
  // The rate is the figure that its users quote, and is not quite the inverse of avg_ns.
  if (const auto rate = positive(row["avg_ts"])) {
    figure.seconds = tokens / *rate;
    figure.metrics = {{"tokens", tokens}, {"tokens_per_second", *rate}};
  } else {
    figure.failure = "its 'avg_ts' is not above 0";
  }
  for (const Json& sample : field(row, "samples_ns")) {
    if (const auto seconds = positive(sample, 1e-9)) figure.samples.push_back(*seconds);
  }
  return figure;
}

void tell_apart(std::vector<Figure>& figures) {
  std::map<std::string, std::vector<Figure*>> namesakes;
  for (Figure& figure : figures) namesakes[figure.name].push_back(&figure);
  for (const auto& [name, group] : namesakes) {
    std::set<std::string> differing;
    for (const Figure* figure : group) {
      for (const auto& item : figure->parameters.items()) {
        if (item.value() != field(group[0]->parameters, item.key().c_str())) {
          differing.insert(item.key());
        }
      }
    }
    // These follow from the model's file.
    for (const char* key : {"model_size", "model_n_params", "model_type"}) differing.erase(key);
    for (Figure* figure : group) {
      for (const auto& item : figure->parameters.items()) {
        if (!differing.contains(item.key())) continue;
        figure->name += fmt::format(" {}={}", item.key(), spelled(item.value()));
      }
    }
  }
}

double seconds_in_time_unit(const Json& row) {
  static const std::map<std::string, double> kUnits = {
      {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  const auto unit = kUnits.find(text_or_empty(field(row, "time_unit")));
  if (unit != kUnits.end()) return unit->second;
  throw std::invalid_argument(
      fmt::format("{:.100} has no known 'time_unit'", spelled(field(row, "name"))));
}

std::map<std::string, double> counters_of(const Json& row) {
  static const std::set<std::string> kNotCounters = {"family_index", "per_family_instance_index",
                                                     "repetitions",  "repetition_index",
                                                     "threads",      "iterations",
                                                     "real_time",    "cpu_time"};
  std::map<std::string, double> counters;
  for (const auto& item : row.items()) {
    if (item.value().is_number() && !kNotCounters.contains(item.key())) {
      counters[item.key()] = item.value();
    }
  }
  return counters;
}

void add_google_row(const Json& row, Figure& figure) {
  for (const char* key : {"error_message", "skip_message"}) {
    if (row.contains(key)) figure.failure = fmt::format("{}: {}", key, spelled(row[key]));
  }
  const double unit = seconds_in_time_unit(row);
  const auto seconds = positive(field(row, "real_time"), unit);
  if (!seconds) return;
  // The median comes last, so its counters are those that stay.
  if (row.contains("aggregate_name")) {
    figure.seconds = seconds;
  } else {
    figure.samples.push_back(*seconds);
  }
  if (const auto cpu = positive(field(row, "cpu_time"), unit)) {
    figure.metrics["cpu_seconds"] = *cpu;
  }
  for (const auto& [name, value] : counters_of(row)) figure.metrics[name] = value;
}

// The benchmarks of one run of one program. Its rows may be shuffled, and its names need not
// differ.
std::vector<Figure> google_figures_in(const Json& rows, const std::string& date) {
  std::vector<Figure> figures;
  std::map<std::string, std::map<std::array<int64_t, 3>, size_t>> places;  // By name and identity.
  std::map<std::string, int64_t> first_repetitions;
  const auto index = [](const Json& value) {
    return value.is_number_integer() ? value.get<int64_t>() : 0;
  };
  for (const Json& row : rows) {
    const std::string aggregate = text_or_empty(field(row, "aggregate_name"));
    if (!aggregate.empty() && aggregate != "mean" && aggregate != "median") continue;
    const std::string name =
        text_or_empty(field(row, row.contains("run_name") ? "run_name" : "name"));
    if (name.empty()) throw std::invalid_argument("a benchmark has no 'name'");
    // Older releases write no family_index, and keep a benchmark's repetitions together.
    const Json& family = field(row, "family_index");
    if (family.is_null() && field(row, "repetition_index") == 0) ++first_repetitions[name];
    const auto [place, fresh] = places[name].try_emplace(
        {index(family), index(field(row, "per_family_instance_index")), first_repetitions[name]},
        figures.size());
    if (fresh) figures.push_back({.name = name, .measured = date});
    add_google_row(row, figures[place->second]);
  }
  // Namesakes keep their places in the list, and fill them in the order of their identities.
  std::vector<Figure> ordered(figures.size());
  for (const auto& [name, namesakes] : places) {
    std::set<size_t> free;
    for (const auto& [identity, place] : namesakes) free.insert(place);
    for (const auto& [identity, place] : namesakes) {
      ordered[free.extract(free.begin()).value()] = std::move(figures[place]);
    }
  }
  return ordered;
}

}  // namespace

bool is_of_llama_bench(std::string_view text) { return text.find("\"avg_ts\"") != kNone; }

bool is_of_google_benchmark(std::string_view text) {
  return text.find("\"context\"") != kNone && text.find("\"benchmarks\"") != kNone;
}

FigureSet llama_bench_figures(std::string_view output) {
  const JsonOutput json = read_json_output(output);
  json.refuse_invalid_with("\"avg_ts\"");
  FigureSet set{.notices = json.notices, .breaks_off = json.broken_off.has_value()};
  for (const Json& document : json.documents) {
    if (document.contains("avg_ts")) set.figures.push_back(llama_test(document));
    if (!document.is_array()) continue;
    for (const Json& row : document) {
      if (row.contains("avg_ts")) set.figures.push_back(llama_test(row));
    }
  }
  if (set.figures.empty()) json.refuse("no test in llama-bench's JSON (-o json)");
  // What all the tests agree on.
  const auto common = [&](const char* key) {
    const Json& first = field(set.figures[0].parameters, key);
    const auto agrees = [&](const Figure& one) { return field(one.parameters, key) == first; };
    return std::ranges::all_of(set.figures, agrees) ? text_or_empty(first) : "";
  };
  set.model = std::filesystem::path(common("model_filename")).filename();
  const std::string gpu = common("gpu_info");
  set.environment = {{"device", gpu.empty() ? common("cpu_info") : gpu},
                     {"backend", common("backends")},
                     {"commit", common("build_commit")}};
  std::erase_if(set.environment, [](const auto& item) { return item.second.empty(); });
  tell_apart(set.figures);
  number_namesakes(set.figures);
  return set;
}

FigureSet google_benchmark_figures(std::string_view output) {
  const JsonOutput json = read_json_output(output);
  json.refuse_invalid_with("\"benchmarks\"");
  std::set<std::string> units;
  FigureSet set{.notices = json.notices, .breaks_off = json.broken_off.has_value()};
  for (const Json& document : json.documents) {
    const Json &context = field(document, "context"), &rows = field(document, "benchmarks");
    if (!context.is_object() || !rows.is_array()) continue;
    set.model = std::filesystem::path(text_or_empty(field(context, "executable"))).filename();
    for (const char* key : {"device", "host_name", "library_build_type"}) {
      if (context.contains(key)) set.environment[key] = spelled(context[key]);
    }
    for (const Json& row : rows) units.insert(text_or_empty(field(row, "time_unit")));
    std::ranges::move(google_figures_in(rows, text_or_empty(field(context, "date"))),
                      std::back_inserter(set.figures));
  }
  if (set.figures.empty()) json.refuse("no benchmark in Google Benchmark's JSON");
  units.erase("");
  if (units.size() == 1) set.environment["time_unit"] = *units.begin();
  for (Figure& figure : set.figures) {
    if (!figure.samples.empty()) figure.seconds = median_of(figure.samples);
    if (!figure.seconds && figure.failure.empty()) figure.failure = "its time is not above 0";
    if (!figure.failure.empty()) figure = {.name = figure.name, .failure = figure.failure};
  }
  number_namesakes(set.figures);
  return set;
}

std::vector<Benchmark> benchmarks_in(const Json& rows) {
  std::vector<Benchmark> benchmarks;
  for (const Json& row : rows) {
    const std::string error = row.value("error_message", row.value("skip_message", ""));
    // A coefficient of variation sits in the time fields, and is no time.
    const bool timed = error.empty() && row.value("aggregate_unit", "time") == "time";
    const auto seconds = [&](const char* key) -> std::optional<double> {
      if (!timed || !row.contains(key)) return std::nullopt;
      return row[key].get<double>() * seconds_in_time_unit(row);
    };
    benchmarks.push_back({row.at("name"), row.value("aggregate_name", ""),
                          maybe<int64_t>(field(row, "iterations")), seconds("real_time"),
                          seconds("cpu_time"), counters_of(row), row.value("label", ""), error});
  }
  return benchmarks;
}

void number_namesakes(std::vector<Figure>& figures) {
  std::set<std::string> taken;
  for (const Figure& figure : figures) taken.insert(figure.name);
  std::map<std::string, int> uses;
  for (Figure& figure : figures) {
    int& use = uses[figure.name];
    if (++use == 1) continue;
    figure.shared_name = figure.name;
    while (!taken.insert(figure.name = fmt::format("{} #{}", figure.shared_name, use)).second)
      ++use;
  }
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2] / 2 + values[values.size() / 2] / 2;
}

}  // namespace abba::results
