// Recordings reach hundreds of megabytes, so they are read in one pass, without building a tree.

#include "results/exchange/recording.hpp"

#include <fmt/format.h>
#include <simdjson.h>
#include <xxhash.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "results/exchange/recording_text.hpp"

namespace abba::results {
namespace {

using Configuration = Recording::Configuration;
using simdjson::ondemand::json_type;
using Value = simdjson::ondemand::value;

// Old caches mark a failure with this time.
constexpr double kFailedTime = 1e20;
constexpr double kMillisecond = 1e-3;  // The unit of a file that names none.

void for_each_field(simdjson::ondemand::object object, const auto& visit) {
  for (simdjson::ondemand::field field : object) {
    const std::string_view key = field.unescaped_key();
    visit(key, field.value());
  }
}

void for_each_item(simdjson::ondemand::array array, const auto& visit) {
  for (Value item : array) visit(item);
}

Value required(simdjson::ondemand::object& object, std::string_view key) {
  if (Value value; !object[key].get(value)) return value;
  throw std::invalid_argument(fmt::format("'{}' is missing", key));
}

std::string text_of(Value value) { return std::string(value.get_string().value()); }

Json json_of(Value value) {
  int64_t integer = 0;
  if (value.type().value() == json_type::number && !value.get(integer)) return integer;
  if (value.type().value() == json_type::string) return text_of(value);
  return parse_json(simdjson::to_json_string(value).value());
}

// As Python's str() gives it, which is how a cache's keys are made.
std::string spelling_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  if (value.is_number_integer()) return std::to_string(value.get<int64_t>());
  return value.is_null() ? "None" : to_text(value);
}

std::string label_of(Value value) {
  const Json label = json_of(value);
  return label.is_null() ? "" : spelling_of(label);
}

// Nothing for what is no time, such as the NaN and Infinity that Python writes.
std::optional<double> time_of(Value value) {
  double time = 0;
  if (value.get(time) || !(time > 0 && time < kFailedTime)) return std::nullopt;
  return time;
}

double seconds_in(std::string_view unit) {
  // "miliseconds" is in files that Kernel Tuner has written.
  static const std::map<std::string_view, double> kUnits = {
      {"seconds", 1},    {"s", 1},     {"milliseconds", 1e-3}, {"miliseconds", 1e-3},
      {"ms", 1e-3},      {"us", 1e-6}, {"microseconds", 1e-6}, {"\u00b5s", 1e-6},
      {"\u03bcs", 1e-6}, {"ns", 1e-9}, {"nanoseconds", 1e-9}};
  if (const auto found = kUnits.find(unit); found != kUnits.end()) return found->second;
  throw std::invalid_argument(fmt::format("unknown timeunit '{:.100}'", unit));
}

// What one entry says of its measurement, in the file's unit.
struct Outcome {
  std::optional<double> mean;
  std::optional<double> unit;  // In seconds, if the mean has its own.
  std::vector<double> samples;
  std::string failure, timestamp;
  std::vector<std::pair<std::string, double>> metrics, overheads;

  void read_metric(std::string_view name, Value value) {
    const auto overhead = std::ranges::find(kOverheads, name, &Overhead::in_cache);
    if (double number = 0; !value.get(number)) {
      if (overhead == kOverheads.end()) {
        metrics.emplace_back(name, number);
      } else {
        overheads.emplace_back(overhead->metric, number);
      }
    }
  }
  void read_t4_time(std::string_view name, Value value) {
    if (name == "runtimes") return read_samples(value);
    if (name == "compilation") name = "compilation_time";
    const auto overhead = std::ranges::find(kOverheads, name, &Overhead::in_t4);
    if (overhead != kOverheads.end()) read_metric(overhead->in_cache, value);
  }
  void fail(const std::string& why) {
    if (!why.empty()) failure = why;
  }
  void read_mean(Value value) {
    if (std::string_view why; !value.get(why)) return fail(std::string(why));
    mean = time_of(value);
    if (!mean && failure.empty()) failure = "its time is not valid";
  }
  void read_t4_mean(simdjson::ondemand::object& measurement) {
    read_mean(required(measurement, "value"));
    if (Value value; !measurement["unit"].get(value)) {
      if (const std::string name = label_of(value); !name.empty()) unit = seconds_in(name);
    }
  }
  void read_samples(Value value) {
    if (value.type().value() != json_type::array) return;
    for_each_item(value, [&](Value sample) {
      if (const auto time = time_of(sample)) samples.push_back(*time);
    });
  }
};

// Files round their times, so a summary may lie a little outside what it sums up.
bool disagrees_with_samples(const Configuration& configuration) {
  constexpr double kSlack = 1.01;
  if (!configuration.time || configuration.seconds.empty()) return false;
  const auto [least, most] = std::ranges::minmax(configuration.seconds);
  return *configuration.time * kSlack < least || *configuration.time > most * kSlack;
}

class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text), place_(text.data()) {}

  // Of the entry or the field of the header that was reached last.
  int64_t line() const { return 1 + std::count(text_.data(), place_, '\n'); }

  Recording read(simdjson::ondemand::document& document) {
    // The header comes first in a real file, but not once its keys have been sorted.
    for_each_field(document, [&](std::string_view key, Value value) { read_header(key, value); });
    document.rewind();
    for_each_field(document, [&](std::string_view key, Value value) {
      if (key == "cache") {
        for_each_field(value, [&](std::string_view name, Value entry) {
          add(entry, [&] { return read_cache_entry(name, entry); });
        });
      } else if (key == "results") {
        recording_.is_t4 = true;
        for_each_item(value, [&](Value row) { add(row, [&] { return read_t4_row(row); }); });
      }
    });
    if (recording_.configurations.empty()) {
      throw std::invalid_argument(
          "it has no configurations, under 'cache' (Kernel Tuner) or 'results' (T4)");
    }
    add_notices();
    return std::move(recording_);
  }

 private:
  using Values = std::vector<std::optional<Json>>;

  void add_notices() {
    const std::vector<Configuration>& all = recording_.configurations;
    if (const auto first = std::ranges::find_if(all, disagrees_with_samples); first != all.end()) {
      recording_.notices.push_back(fmt::format(
          "'time' lies outside its own samples in {} of {} configurations, first in '{:.100}'; "
          "an import ranks by 'time', and a replay by the samples",
          std::ranges::count_if(all, disagrees_with_samples), all.size(), first->name));
    }
    if (entries_ > all.size()) {
      recording_.notices.push_back(
          fmt::format("{} of its {} entries repeat a configuration; the last entry of each counts",
                      entries_ - all.size(), entries_));
    }
  }

  void read_objective(Value value) {
    if (const std::string name = label_of(value); name != "time") recording_.objective = name;
  }

  void read_label(std::string_view key, Value value) {
    if (key == "kernel_name") recording_.kernel = label_of(value);
    if (key == "device_name") recording_.device = label_of(value);
    if (key == "problem_size") recording_.problem_size = label_of(value);
  }

  void read_header(std::string_view key, Value value) {
    place_ = value.raw_json_token().data();
    read_label(key, value);
    if (key == "objective") read_objective(value);
    if (key == "tune_params_keys") {
      for_each_item(value, [&](Value name) { add_parameter(text_of(name)); });
    }
    if (key == "metadata") {
      for_each_field(value, [&](std::string_view name, Value item) {
        read_label(name, item);
        if (name == "timeunit") unit_ = seconds_in(label_of(item));
      });
    }
  }

  void add_parameter(std::string_view name) {
    if (recording_.parameters.size() == kMostRecordedParameters) {
      throw std::invalid_argument(fmt::format("more than {} parameters", kMostRecordedParameters));
    }
    recording_.parameters.emplace_back(name);
  }

  // Returns whether `key` names a parameter.
  bool read_value(std::string_view key, Value value, Values& values) const {
    const auto found = std::ranges::find(recording_.parameters, key);
    if (found == recording_.parameters.end()) return false;
    values.resize(recording_.parameters.size());
    values[found - recording_.parameters.begin()] = json_of(value);
    return true;
  }

  Configuration read_cache_entry(std::string_view name, Value entry) const {
    if (recording_.parameters.empty()) {
      throw std::invalid_argument("no 'tune_params_keys' names its parameters");
    }
    Values values;
    Outcome outcome;
    for_each_field(entry, [&](std::string_view key, Value value) {
      if (read_value(key, value, values)) return;
      if (key == "time") {
        outcome.read_mean(value);
      } else if (key == "times") {
        outcome.read_samples(value);
      } else if (key == "__error__") {
        outcome.fail(label_of(value));
      } else if (key == "timestamp") {
        outcome.timestamp = label_of(value);
      } else if (key == recording_.objective && value.type().value() == json_type::string) {
        outcome.fail(text_of(value));
      } else {
        outcome.read_metric(key, value);
      }
    });
    Configuration configuration = configuration_of(std::move(values), std::move(outcome));
    configuration.name = name;
    return configuration;
  }

  Configuration read_t4_row(Value row) {
    Values values;
    Outcome outcome;
    bool correct = true;
    for_each_field(row, [&](std::string_view key, Value value) {
      if (key == "configuration") {
        read_t4_values(value, values);
      } else if (key == "times") {
        for_each_field(
            value, [&](std::string_view name, Value times) { outcome.read_t4_time(name, times); });
      } else if (key == "timestamp") {
        outcome.timestamp = label_of(value);
      } else if (key == "invalidity") {
        if (const std::string kind = label_of(value); kind != "correct") outcome.fail(kind);
      } else if (key == "correctness") {
        if (double correctness = 1; !value.get(correctness)) correct = correctness != 0;
      } else if (key == "objectives" && value.type().value() == json_type::array) {
        for_each_item(value, [&](Value name) { read_objective(name); });
      } else if (key == "measurements") {
        for_each_item(value, [&](simdjson::ondemand::object measurement) {
          const std::string name = label_of(required(measurement, "name"));
          if (name == "time") return outcome.read_t4_mean(measurement);
          if (Value number; !measurement["value"].get(number)) outcome.read_metric(name, number);
        });
      }
    });
    if (!correct && outcome.failure.empty()) outcome.fail("correctness");
    Configuration configuration = configuration_of(std::move(values), std::move(outcome));
    for (const Json& value : configuration.values) configuration.name += spelling_of(value) + ',';
    configuration.name.pop_back();
    return configuration;
  }

  // The first row names the parameters.
  void read_t4_values(Value object, Values& values) {
    const bool first = recording_.parameters.empty();
    for_each_field(object, [&](std::string_view key, Value value) {
      if (first) add_parameter(key);
      if (!read_value(key, value, values)) {
        throw std::invalid_argument(fmt::format("the first has no parameter '{:.100}'", key));
      }
    });
  }

  Configuration configuration_of(Values values, Outcome outcome) const {
    if (values.empty()) throw std::invalid_argument("it has no parameters");
    Configuration configuration{.failure = std::move(outcome.failure),
                                .metrics = std::move(outcome.metrics),
                                .timestamp = std::move(outcome.timestamp)};
    // In T4's first schema, only a measurement has a unit.
    const double unit = unit_.value_or(outcome.unit.value_or(kMillisecond));
    for (const auto& [name, time] : outcome.overheads) {
      configuration.metrics.emplace_back(name, time * unit);
    }
    configuration.values.reserve(values.size());
    for (size_t i = 0; std::optional<Json> & value : values) {
      const std::string& parameter = recording_.parameters[i++];
      if (!value) throw std::invalid_argument(fmt::format("'{:.100}' is missing", parameter));
      configuration.values.push_back(std::move(*value));
    }
    if (!configuration.failure.empty()) return configuration;
    for (double& sample : outcome.samples) sample *= unit;
    if (outcome.mean) configuration.time = *outcome.mean * outcome.unit.value_or(unit);
    if (outcome.samples.empty() && configuration.time) outcome.samples = {*configuration.time};
    if (outcome.samples.empty()) configuration.failure = kNoTime;
    configuration.seconds = std::move(outcome.samples);
    return configuration;
  }

  // A repeated name keeps its last entry, as Python's reader of JSON does.
  void add(Value entry, const auto& read_entry) {
    place_ = entry.raw_json_token().data();
    const auto refusal = [&](std::string_view why) {
      return std::invalid_argument(
          fmt::format("line {}: configuration {}: {}", line(), entries_, why));
    };
    ++entries_;
    try {
      Configuration configuration = read_entry();
      std::vector<Configuration>& all = recording_.configurations;
      const auto [place, fresh] = places_.try_emplace(configuration.name, all.size());
      (fresh ? all.emplace_back() : all[place->second]) = std::move(configuration);
    } catch (const simdjson::simdjson_error& error) {
      throw refusal(error.what());
    } catch (const std::invalid_argument& error) {
      throw refusal(error.what());
    }
  }

  std::string_view text_;
  const char* place_;
  Recording recording_;
  std::optional<double> unit_;
  size_t entries_ = 0;
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace

Recording parse_recording(std::string text) {
  const uint64_t checksum = XXH3_64bits(text.data(), text.size());
  const bool interrupted = make_whole(text);
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  Reader reader(text);
  try {
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document =
        parser.iterate(text.data(), text.size(), text.capacity());
    Recording recording = reader.read(document);
    recording.checksum = fmt::format("{:016x}", checksum);
    recording.interrupted = interrupted;
    return recording;
  } catch (const simdjson::simdjson_error& error) {
    throw std::invalid_argument(
        fmt::format("not a Kernel Tuner cache or T4 results, from line {} on: {}", reader.line(),
                    error.what()));
  }
}

Recording read_recording(const std::filesystem::path& path) {
  try {
    return parse_recording(read_unpacked(path, kMostRecordingBytes));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace abba::results
