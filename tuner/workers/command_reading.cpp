#include "tuner/workers/command_reading.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/config_file.hpp"
#include "results/exchange/benchmark_output.hpp"
#include "results/exchange/harnesses.hpp"
#include "results/exchange/json_output.hpp"
#include "results/store/records.hpp"
#include "tuner/workers/units.hpp"

namespace abba::tuner {
namespace {

using base::Json;
using results::Figure;
using results::FigureSet;
using Kind = Source::Kind;

constexpr size_t kMostMatches = 100'000;

// From the last document that has it, even as null: an earlier one may be a warm-up's.
Json pointed_at(const Source& source, const results::JsonOutput& json) {
  if (json.documents.empty()) json.refuse("no JSON on standard output");
  const Json::json_pointer pointer(source.argument);
  // A part of the value, or an earlier one, would pass for the result.
  const std::string key = pointer.empty() ? "" : base::to_text(pointer.back());
  json.refuse_invalid_with(key);
  if (json.broken_off && json.broken_off->text.find(key) != std::string::npos) {
    throw std::invalid_argument(json.broken_off->why);
  }
  for (auto document = json.documents.rbegin(); document != json.documents.rend(); ++document) {
    try {
      return document->at(pointer);
    } catch (const Json::exception&) {
      continue;
    }
  }
  json.refuse(fmt::format("its JSON has no '{:.100}'", source.argument));
}

size_t count_of(std::string_view word, std::string_view text) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(word, at)) != text.npos; ++at) ++count;
  return count;
}

constexpr std::string_view kGoogleTable = " CPU   Iterations",
                           kGoogleCsv = "name,iterations,real_time,";

// Of several programs in one command, each writes over the file of the one before.
bool has_results_file(const CommandOutput& output) {
  size_t reports = count_of("\"benchmarks\"", output.output);
  for (const std::string_view header : {kGoogleTable, kGoogleCsv}) {
    reports += count_of(header, output.output);
  }
  return reports <= 1 && results::is_of_google_benchmark(output.results_file);
}

struct Match {
  std::vector<std::string> groups;  // Or the whole match, if the pattern has none.
  std::string_view rest;            // What follows the last of them.
};

std::vector<Match> matches_of(const Source& source, const CommandOutput& output) {
  std::vector<Match> matches;
  std::vector<re2::StringPiece> groups(source.pattern->NumberOfCapturingGroups() + 1);
  for (const std::string* text : {&output.output, &output.errors}) {
    for (size_t at = 0; at < text->size() &&
                        source.pattern->Match(*text, at, text->size(), RE2::UNANCHORED,
                                              groups.data(), static_cast<int>(groups.size()));) {
      at = groups[0].end() - text->data() + (groups[0].empty() ? 1 : 0);
      const size_t end = groups.back().empty() ? text->size() : groups.back().end() - text->data();
      matches.push_back({{groups.begin() + (groups.size() > 1 ? 1 : 0), groups.end()},
                         std::string_view(*text).substr(end)});
      if (matches.size() > kMostMatches) {
        throw std::invalid_argument(fmt::format("more than {} matches", kMostMatches));
      }
    }
    if (!matches.empty()) return matches;
  }
  throw std::invalid_argument(fmt::format("nothing matches '{:.100}'", source.argument));
}

// The number's unit is at the end of `text`, or else at the start of `rest`.
Figure bare_figure(std::string name, std::string_view text, std::string_view rest = {}) {
  const size_t digits = text.find_last_of("0123456789.") + 1;
  const std::string_view inside = unit_at(text.substr(digits));
  const bool has_unit = !inside.empty() && inside.end() == text.end();
  Figure figure{.name = std::move(name),
                .seconds = base::parse_number(has_unit ? text.substr(0, digits) : text),
                .unit = std::string(has_unit ? inside : unit_at(rest))};
  if (!figure.seconds) figure.failure = fmt::format("'{:.100}' is not a number above 0", text);
  return figure;
}

FigureSet pointed_figures(const Source& source, const CommandOutput& output) {
  const results::JsonOutput json = results::read_json_output(output.output);
  const Json value = pointed_at(source, json);
  FigureSet set{.notices = json.notices};
  if (value.is_null()) set.figures.push_back(bare_figure(std::string(kLoneFigure), "null"));
  for (const auto& item : value.items()) {
    const Json& one = item.value();
    if (value.is_structured() && !one.is_number() && !one.is_null()) continue;
    set.figures.push_back(bare_figure(item.key().empty() ? std::string(kLoneFigure) : item.key(),
                                      one.is_string() ? one.get<std::string>() : one.dump()));
  }
  if (!set.figures.empty()) return set;
  throw std::invalid_argument(fmt::format("'{:.100}' holds no number", source.argument));
}

FigureSet matched_figures(const Source& source, const CommandOutput& output) {
  FigureSet set;
  for (const auto& [groups, rest] : matches_of(source, output)) {
    const std::string name(groups.size() > 1 && !groups[0].empty() ? groups[0] : kLoneFigure);
    set.figures.push_back(bare_figure(name, groups.back(), rest));
  }
  results::number_namesakes(set.figures);
  return set;
}

}  // namespace

Kind recognize(const CommandOutput& output) {
  const auto harness = results::harness_that_wrote(output.output);
  if (harness != results::Import::Format::kLlamaBench && has_results_file(output)) {
    return Kind::kGoogleBenchmark;
  }
  if (harness) return parse_figure_source(results::name_of(*harness)).kind;
  // Their wall time is mostly a model's loading, or is the same however fast the code is.
  const auto has = [&](std::string_view text) {
    return output.output.find(text) != std::string::npos;
  };
  if (has("S_PP t/s |")) {
    throw std::invalid_argument(
        "the command printed llama-batched-bench's table; give it --output-format jsonl");
  }
  if (has(" t/s |") || has(",avg_ts,")) {
    throw std::invalid_argument("the command printed llama-bench's table; give it -o json");
  }
  if (has(kGoogleTable) || has(kGoogleCsv)) {
    throw std::invalid_argument(
        "the command printed Google Benchmark's table; give it --benchmark_format=json");
  }
  for (const std::string* text : {&output.output, &output.errors}) {
    const std::string words = reported_time_in(*text);
    if (words.empty()) continue;
    throw std::invalid_argument(fmt::format(
        "the command reports its own times ('{:.60}'), which its wall time may not follow; pick "
        "one "
        "with --figure-from regex:PATTERN or json:POINTER (in a space, 'figure_from'), or choose "
        "wall-time",
        words));
  }
  return Kind::kWallTime;
}

FigureSet read_figures(const Source& source, const CommandOutput& output) {
  if (source.kind == Kind::kJson) return pointed_figures(source, output);
  if (source.kind == Kind::kRegex) return matched_figures(source, output);
  if (source.kind == Kind::kWallTime) {
    return {.figures = {{.name = std::string(kWallTime), .seconds = output.seconds}}};
  }
  const bool from_file = source.kind == Kind::kGoogleBenchmark && has_results_file(output);
  FigureSet set = results::harness_figures(Json(source.spelling()).get<results::Import::Format>(),
                                           from_file ? output.results_file : output.output);
  // hyperfine names a result by its command, which is what differs between sides and settings.
  if (source.kind == Kind::kHyperfine && set.figures.size() == 1) set.figures[0].name = kLoneFigure;
  return set;
}

std::string read_field(const Source& source, const CommandOutput& output) {
  if (source.kind == Kind::kJson) {
    const results::JsonOutput json = results::read_json_output(output.output);
    const Json value = pointed_at(source, json);
    if (value.is_null()) {
      json.refuse(fmt::format("its JSON has no '{:.100}'", source.argument));
    }
    return base::to_text(value);
  }
  std::string text;
  for (const Match& match : matches_of(source, output)) {
    for (const std::string& group : match.groups) text += group + '\n';
  }
  // Or every variant would seem to have the same bits.
  if (text.find_first_not_of('\n') != std::string::npos) return text;
  throw std::invalid_argument(fmt::format("'{:.100}' matches only empty text", source.argument));
}

}  // namespace abba::tuner
