#include "tuner/space/output_source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <array>

#include "base/config_file.hpp"

namespace abba::tuner {
namespace {

using base::Json;
using Kind = Source::Kind;

// A prefix that ends in a colon takes an argument.
std::string prefix_of(Kind kind) {
  constexpr std::array kPrefixes{"auto",
                                 "wall-time",
                                 "llama-bench",
                                 "google-benchmark",
                                 "json:",
                                 "regex:",
                                 "file:",
                                 "llama-batched-bench",
                                 "nvbench",
                                 "hyperfine",
                                 "pytest-benchmark",
                                 "vllm"};
  return kPrefixes.at(static_cast<size_t>(kind));
}

Source checked(Source source) {
  if (source.kind == Kind::kJson) {
    try {
      Json::json_pointer{source.argument};
    } catch (const Json::exception&) {
      throw std::invalid_argument(
          fmt::format("has '{:.100}', which is no JSON pointer such as /a/0/b", source.argument));
    }
  } else if (source.kind == Kind::kRegex) {
    source.pattern = std::make_shared<RE2>("(?m)" + source.argument, RE2::Quiet);
    if (!source.pattern->ok()) {
      throw std::invalid_argument(
          fmt::format("has a bad regular expression: {:.200}", source.pattern->error()));
    }
  } else if (source.kind == Kind::kFile && source.argument.empty()) {
    throw std::invalid_argument("names no file");
  }
  return source;
}

Source parse_source(const std::string& text, std::initializer_list<Kind> kinds) {
  std::vector<std::string> prefixes;
  for (const Kind kind : kinds) {
    const std::string& prefix = prefixes.emplace_back(prefix_of(kind));
    if (prefix.ends_with(':') ? text.starts_with(prefix) : text == prefix) {
      return checked({kind, text.substr(prefix.size())});
    }
  }
  throw std::invalid_argument(fmt::format(
      "takes one of '{}', not '{:.100}'; the nearest is '{}'", fmt::join(prefixes, "', '"), text,
      base::nearest_word(text.substr(0, text.find(':')), prefixes)));
}

}  // namespace

std::string Source::spelling() const { return prefix_of(kind) + argument; }

Source parse_figure_source(const std::string& text) {
  Source source =
      parse_source(text, {Kind::kAuto, Kind::kWallTime, Kind::kLlamaBench, Kind::kGoogleBenchmark,
                          Kind::kLlamaBatchedBench, Kind::kNvbench, Kind::kHyperfine,
                          Kind::kPytestBenchmark, Kind::kVllm, Kind::kJson, Kind::kRegex});
  const int groups = source.pattern ? source.pattern->NumberOfCapturingGroups() : 1;
  if (groups == 1 || groups == 2) return source;
  throw std::invalid_argument("needs one (group) for the number, or two for a name and the number");
}

Source parse_bits_source(const std::string& text) {
  return parse_source(text, {Kind::kFile, Kind::kJson, Kind::kRegex});
}

}  // namespace abba::tuner
