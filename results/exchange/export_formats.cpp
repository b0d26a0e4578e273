#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "results/exchange/export.hpp"
#include "results/exchange/recording.hpp"

namespace abba::results {
namespace {

using Ordered = nlohmann::ordered_json;
using Words = std::vector<std::string>;

const Json& figures_of(const Json& run) {
  if (!run["figures"].empty()) return run["figures"];
  throw std::invalid_argument(fmt::format("run {}, a {}, has no timed figures; use --format json",
                                          to_text(run["run"]), text_or_empty(run["kind"])));
}

// A search's own order comes first, since its configurations are named in it.
Words keys_in(const Json& run, const char* field) {
  Words keys = run.value(field, Json()).is_array() && run["kind"] == "import"
                   ? run[field].get<Words>()
                   : Words();
  std::set<std::string> seen(keys.begin(), keys.end());
  for (const Json& figure : figures_of(run)) {
    for (const auto& item : figure[field].items()) {
      if (seen.insert(item.key()).second) keys.push_back(item.key());
    }
  }
  return keys;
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

Ordered t4_row(const Json& figure, const Words& parameters, const char* objective) {
  Ordered row, times = Ordered::object(), measurements = Ordered::array();
  if (!figure["measured"].is_null()) row["timestamp"] = figure["measured"];
  if (parameters.empty()) row["configuration"]["benchmark"] = figure["name"];
  for (const std::string& key : parameters) {
    row["configuration"][key] = figure["parameters"].value(key, Json());
  }
  const auto measure = [&](const std::string& name, const Ordered& value, const char* unit) {
    measurements.push_back({{"name", name}, {"value", value}, {"unit", unit}});
  };
  const std::string failure = text_or_empty(figure["failure"]);
  if (!failure.empty()) {
    measure(objective, failure, "");
  } else if (figure["seconds"].is_number()) {
    measure("time", milliseconds(figure["seconds"]), "ms");
    for (const double sample : figure["samples"]) times["runtimes"].push_back(milliseconds(sample));
  }
  for (const auto& item : figure["metrics"].items()) {
    if (!item.value().is_number() || item.key() == "time") continue;
    const auto overhead = std::ranges::find(kOverheads, item.key(), &Overhead::metric);
    if (overhead == kOverheads.end()) {
      measure(item.key(), item.value(), "");
    } else {
      times[std::string(overhead->in_t4)] = milliseconds(item.value());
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

std::string as_t4(const Json& run) {
  const Json& figures = figures_of(run);
  Ordered metadata = {{"timeunit", "milliseconds"}, {"paired", figures[0]["paired"]}};
  for (const auto& [key, value] :
       {std::pair("kernel_name", figures[0]["model"]),
        {"device_name", figures[0]["device"]},
        {"problem_size", run["environment"].value("problem_size", Json())}}) {
    if (!value.is_null()) metadata[key] = value;
  }
  // A benchmark is known by its name, and not by its settings.
  const bool named = run["kind"] == "import" && run["parameters"].empty();
  const Words parameters = named ? Words() : keys_in(run, "parameters");
  const bool bare = std::ranges::any_of(figures, [](const Json& figure) {
    return figure["seconds"].is_null() && figure["metrics"].contains("figure");
  });
  std::string text =
      fmt::format(R"({{"schema_version":"1.0.0","metadata":{},"results":[)", dump(metadata));
  for (const char* gap = "\n"; const Json& figure : figures) {
    // T4 has no word for a variant that was neither measured nor found unfit.
    if (figure["seconds"].is_null() && figure["metrics"].empty() && figure["failure"].is_null()) {
      continue;
    }
    text += std::exchange(gap, ",\n") + dump(t4_row(figure, parameters, bare ? "figure" : "time"));
  }
  return text + "\n]}\n";
}

std::string as_csv(const Json& run) {
  const Words plain = {"paired", "model",   "device",  "name",     "seconds",
                       "status", "failure", "against", "bit_exact"};
  const Words parameters = keys_in(run, "parameters"), metrics = keys_in(run, "metrics");
  std::string text = fmt::format("run,{},speedup,low,high,samples", fmt::join(plain, ","));
  for (const std::string& key : parameters) text += ',' + csv_text("parameter." + key);
  for (const std::string& key : metrics) text += ',' + csv_text("metric." + key);
  for (const Json& figure : figures_of(run)) {
    text += "\r\n" + csv_cell(run["run"]);
    const auto add = [&](const Json& object, const Words& keys) {
      for (const std::string& key : keys) {
        text += ',' + (object.contains(key) ? csv_cell(object[key]) : "");
      }
    };
    add(figure, plain);
    add(figure["speedup"], {"estimate", "low", "high"});
    text += figure["samples"].empty() ? "," : fmt::format(",{}", figure["samples"].size());
    add(figure["parameters"], parameters);
    add(figure["metrics"], metrics);
  }
  return text + "\r\n";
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
