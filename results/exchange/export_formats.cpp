#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "results/exchange/export.hpp"
#include "results/exchange/recording.hpp"
#include "results/reports/json.hpp"

namespace abba::results {
namespace {

using Ordered = nlohmann::ordered_json;
using Words = std::vector<std::string>;

// Keeps the order in which they first appear.
class Keys {
 public:
  void add(const std::string& key) {
    if (seen_.insert(key).second) in_order_.push_back(key);
  }
  const Words& in_order() const { return in_order_; }

 private:
  std::set<std::string> seen_;
  Words in_order_;
};

// What a file must say before its first figure.
struct Outline {
  size_t count = 0;
  ExportedFigure first;
  Keys parameters, metrics;
  bool has_bare_number = false, is_of_command = false;
};

Outline outline_of(const ExportedRun& run) {
  Outline outline;
  // A search's own order comes first, since its configurations are named in it.
  if (const auto* import = std::get_if<ImportReport>(&run.report.details)) {
    for (const std::string& key : import->parameters) outline.parameters.add(key);
  }
  run.for_each_figure([&](const ExportedFigure& figure) {
    if (outline.count++ == 0) outline.first = figure;
    for (const auto& item : figure.parameters.items()) outline.parameters.add(item.key());
    for (const auto& [name, value] : figure.metrics) outline.metrics.add(name);
    outline.has_bare_number |= !figure.seconds && figure.metrics.contains("figure");
    outline.is_of_command |= figure.figure.has_value();
  });
  if (outline.count > 0) return outline;
  throw std::invalid_argument(fmt::format("run {}, a {}, has no timed figures; use --format json",
                                          run.report.run, run.report.kind));
}

// The number that a reader turns back into these very seconds, where there is one.
double milliseconds(double seconds) {
  const double near = seconds * 1e3;
  for (const double candidate :
       {seconds / 1e-3, near, std::nextafter(near, 0.0), std::nextafter(near, HUGE_VAL)}) {
    if (candidate * 1e-3 == seconds) return candidate;
  }
  return near;
}

const char* invalidity_of(const std::string& failure) {
  if (failure.empty()) return "correct";
  for (const auto& [start, kind] : {std::pair("Compilation", "compile"),
                                    {"compile", "compile"},
                                    {"failed: the build", "compile"},
                                    {"InvalidConfig", "constraints"},
                                    {"constraints", "constraints"},
                                    {"timed-out", "timeout"},
                                    {"timeout", "timeout"},
                                    {"correctness", "correctness"},
                                    {"wrong", "correctness"},
                                    {"changes-bits", "correctness"}}) {
    if (failure.starts_with(start)) return kind;
  }
  return "runtime";
}

Ordered t4_row(const ExportedFigure& figure, const Words& parameters,
               const std::string& objective) {
  Ordered row, times = Ordered::object(), measurements = Ordered::array();
  if (!figure.measured.empty()) row["timestamp"] = figure.measured;
  if (parameters.empty()) row["configuration"]["benchmark"] = json_of(figure.name);
  for (const std::string& key : parameters) {
    row["configuration"][key] = figure.parameters.value(key, Json());
  }
  const auto measure = [&](const std::string& name, const Ordered& value, const char* unit) {
    measurements.push_back({{"name", name}, {"value", value}, {"unit", unit}});
  };
  const std::string& failure = figure.failure;
  if (!failure.empty()) {
    measure(objective, failure, "");
  } else if (figure.seconds) {
    measure("time", milliseconds(*figure.seconds), "ms");
    for (const double sample : figure.samples) times["runtimes"].push_back(milliseconds(sample));
  }
  for (const auto& [name, value] : figure.metrics) {
    if (name == "time") continue;
    const auto overhead = std::ranges::find(kOverheads, name, &Overhead::metric);
    if (overhead == kOverheads.end()) {
      measure(name, value, "");
    } else {
      times[std::string(overhead->in_t4)] = milliseconds(value);
    }
  }
  row.update({{"times", times},
              {"invalidity", invalidity_of(failure)},
              {"correctness", failure.empty() ? 1 : 0},
              {"measurements", measurements},
              {"objectives", Ordered::array({objective})}});
  return row;
}

std::string dump(const Ordered& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string csv_cell(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return csv_text(value.get_ref<const std::string&>());
  return value.is_structured() ? csv_text(to_text(value)) : to_text(value);
}

}  // namespace

size_t write_json(const ExportedRun& run, const TextSink& write) {
  Json json = json_of(run.report);
  json["figures"] = Json::array();
  const std::string whole = to_text(json, 2);
  // No text has a bare line feed, so only the key itself matches.
  constexpr std::string_view kOpening = "\n  \"figures\": [";
  const size_t list = whole.find(kOpening) + kOpening.size();
  write(whole.substr(0, list));
  size_t count = 0;
  run.for_each_figure([&](const ExportedFigure& figure) {
    std::string indented = count++ == 0 ? "" : ",";
    for (const char letter : '\n' + to_text(json_of(figure), 2)) {
      indented += letter;
      if (letter == '\n') indented += "    ";
    }
    write(indented);
  });
  write((count == 0 ? "" : "\n  ") + whole.substr(list) + '\n');
  return count;
}

size_t write_t4(const ExportedRun& run, const TextSink& write) {
  const Outline outline = outline_of(run);
  const ExportedFigure& first = outline.first;
  sdk::Environment environment = run.report.subject.environment.value_or(sdk::Environment());
  Ordered metadata = {{"timeunit", "milliseconds"}, {"paired", first.paired}};
  for (const auto& [key, value] : {std::pair("kernel_name", first.model),
                                   {"device_name", first.device},
                                   {"problem_size", environment["problem_size"]}}) {
    if (!value.empty()) metadata[key] = value;
  }
  // A benchmark is known by its name, and not by its settings.
  const auto* import = std::get_if<ImportReport>(&run.report.details);
  const bool named = import != nullptr && import->parameters.empty();
  const Words parameters = named ? Words() : outline.parameters.in_order();
  const std::string usual = outline.has_bare_number ? "figure" : "time";
  const std::string objective =
      import != nullptr && !import->objective.empty() ? import->objective : usual;
  write(fmt::format(R"({{"schema_version":"1.0.0","metadata":{},"results":[)", dump(metadata)));
  const char* gap = "\n";
  run.for_each_figure([&](const ExportedFigure& figure) {
    // T4 has no word for a variant that was neither measured nor found unfit.
    if (!figure.seconds && figure.metrics.empty() && figure.failure.empty()) return;
    write(std::exchange(gap, ",\n") + dump(t4_row(figure, parameters, objective)));
  });
  write("\n]}\n");
  return outline.count;
}

size_t write_csv(const ExportedRun& run, const TextSink& write) {
  const Outline outline = outline_of(run);
  const Words plain = {"paired", "model",   "device",  "name",     "seconds",
                       "status", "failure", "against", "bit_exact"};
  const Words &parameters = outline.parameters.in_order(), &metrics = outline.metrics.in_order();
  std::string text = fmt::format("run,{},speedup,low,high,samples", fmt::join(plain, ","));
  for (const std::string& key : parameters) text += ',' + csv_text("parameter." + key);
  for (const std::string& key : metrics) text += ',' + csv_text("metric." + key);
  write(text + (outline.is_of_command ? ",figure,unit,better\r\n" : "\r\n"));
  run.for_each_figure([&](const ExportedFigure& exported) {
    const Json figure = json_of(exported);  // A value is spelled as it is in JSON.
    text = std::to_string(run.report.run);
    const auto add = [&](const Json& object, const Words& keys) {
      for (const std::string& key : keys) {
        text += ',' + (object.contains(key) ? csv_cell(object[key]) : "");
      }
    };
    add(figure, plain);
    add(figure["speedup"], {"estimate", "low", "high"});
    text += exported.samples.empty() ? "," : fmt::format(",{}", exported.samples.size());
    add(figure["parameters"], parameters);
    add(figure["metrics"], metrics);
    if (outline.is_of_command) add(figure["figure"], {"value", "unit", "better"});
    write(text + "\r\n");
  });
  return outline.count;
}

std::string csv_text(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  const bool formula =
      first != text.npos && std::string_view("=+-@").find(text[first]) != text.npos;
  std::string quoted = formula ? "\"'" : "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace abba::results
