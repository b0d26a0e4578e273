#include "tuner/workers/command_reading.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/config_file.hpp"
#include "results/exchange/benchmark_output.hpp"

namespace abba::tuner {
namespace {

using base::Json;
using results::Figure;
using results::FigureSet;
using Kind = Source::Kind;

constexpr size_t kMostMatches = 100'000;

// The last document that has it.
Json pointed_at(const Source& source, const CommandOutput& output) {
  const std::vector<Json> documents = results::json_documents(output.output);
  if (documents.empty()) throw std::invalid_argument("no JSON on standard output");
  const Json::json_pointer pointer(source.argument);
  for (auto document = documents.rbegin(); document != documents.rend(); ++document) {
    try {
      if (const Json& value = document->at(pointer); !value.is_null()) return value;
    } catch (const Json::exception&) {
      continue;
    }
  }
  throw std::invalid_argument(fmt::format("its JSON has no '{:.100}'", source.argument));
}

// The groups of each match, or the whole match if there are none.
std::vector<std::vector<std::string>> matches_of(const Source& source,
                                                 const CommandOutput& output) {
  std::vector<std::vector<std::string>> matches;
  std::vector<re2::StringPiece> groups(source.pattern->NumberOfCapturingGroups() + 1);
  for (const std::string* text : {&output.output, &output.errors}) {
    for (size_t at = 0; at < text->size() &&
                        source.pattern->Match(*text, at, text->size(), RE2::UNANCHORED,
                                              groups.data(), static_cast<int>(groups.size()));) {
      at = groups[0].end() - text->data() + (groups[0].empty() ? 1 : 0);
      matches.emplace_back(groups.begin() + (groups.size() > 1 ? 1 : 0), groups.end());
      if (matches.size() > kMostMatches) {
        throw std::invalid_argument(fmt::format("more than {} matches", kMostMatches));
      }
    }
    if (!matches.empty()) return matches;
  }
  throw std::invalid_argument(fmt::format("nothing matches '{:.100}'", source.argument));
}

Figure bare_figure(std::string name, const std::string& number) {
  Figure figure{.name = std::move(name), .seconds = base::parse_number(number)};
  if (!figure.seconds) figure.failure = fmt::format("'{:.100}' is not a number above 0", number);
  return figure;
}

FigureSet pointed_figures(const Source& source, const CommandOutput& output) {
  const Json value = pointed_at(source, output);
  FigureSet set;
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
  std::map<std::string, int> uses;
  for (const std::vector<std::string>& groups : matches_of(source, output)) {
    std::string name(groups.size() > 1 && !groups[0].empty() ? groups[0] : kLoneFigure);
    if (const int use = ++uses[name]; use > 1) name += fmt::format(" #{}", use);
    set.figures.push_back(bare_figure(name, groups.back()));
  }
  return set;
}

}  // namespace

Kind recognize(const CommandOutput& output) {
  if (results::is_of_llama_bench(output.output)) return Kind::kLlamaBench;
  if (results::is_of_google_benchmark(output.output)) return Kind::kGoogleBenchmark;
  // Their wall time is mostly a model's loading, or is the same however fast the code is.
  const auto has = [&](const char* text) { return output.output.find(text) != std::string::npos; };
  if (has(" t/s |") || has(",avg_ts,")) {
    throw std::invalid_argument("the command printed llama-bench's table; give it -o json");
  }
  if (has(" CPU   Iterations") || has("name,iterations,real_time,")) {
    throw std::invalid_argument(
        "the command printed Google Benchmark's table; give it --benchmark_format=json");
  }
  return Kind::kWallTime;
}

FigureSet read_figures(const Source& source, const CommandOutput& output) {
  if (source.kind == Kind::kJson) return pointed_figures(source, output);
  if (source.kind == Kind::kRegex) return matched_figures(source, output);
  if (source.kind == Kind::kWallTime) {
    return {.figures = {{.name = std::string(kWallTime), .seconds = output.seconds}}};
  }
  const bool llama = source.kind == Kind::kLlamaBench;
  const std::vector<Json> documents = results::json_documents(output.output);
  FigureSet set = llama ? results::llama_bench_figures(documents)
                        : results::google_benchmark_figures(documents);
  if (!set.figures.empty()) return set;
  throw std::invalid_argument(llama ? "no test in llama-bench's JSON (-o json)"
                                    : "no benchmark in Google Benchmark's JSON");
}

std::string read_field(const Source& source, const CommandOutput& output) {
  if (source.kind == Kind::kJson) return base::to_text(pointed_at(source, output));
  std::string text;
  for (const std::vector<std::string>& groups : matches_of(source, output)) {
    for (const std::string& group : groups) text += group + '\n';
  }
  // Or every variant would seem to have the same bits.
  if (text.find_first_not_of('\n') != std::string::npos) return text;
  throw std::invalid_argument(fmt::format("'{:.100}' matches only empty text", source.argument));
}

}  // namespace abba::tuner
