#include "tuner/workers/units.hpp"

#include <re2/re2.h>

#include <cmath>
#include <map>

namespace abba::tuner {
namespace {

struct Unit {
  double scale = 1;
  std::string base;  // Such as "s", "s/token" or "B/s".
};

std::optional<Unit> parse_unit(std::string_view word) {
  // Micro is the micro sign or the Greek letter.
  static const std::map<std::string_view, double> kTimes = {
      {"ns", 1e-9},  {"nsec", 1e-9}, {"us", 1e-6},   {"usec", 1e-6}, {"µs", 1e-6},
      {"μs", 1e-6},  {"ms", 1e-3},   {"msec", 1e-3}, {"s", 1},       {"sec", 1},
      {"second", 1}, {"seconds", 1}, {"min", 60}};
  if (word.empty()) return Unit();
  const std::string_view above = word.substr(0, word.find('/'));
  const std::string below(word.substr(above.size()));
  if (const auto time = kTimes.find(above); time != kTimes.end()) {
    return Unit{time->second, "s" + below};
  }
  const size_t prefix = std::string_view("KMGT").find(word[0] == 'k' ? 'K' : word[0]);
  const bool scaled = prefix != std::string_view::npos;
  const bool binary = scaled && above.substr(1).starts_with('i');
  const std::string_view base = word.substr(binary ? 2 : scaled ? 1 : 0);
  if (!base.empty() && base != "FLOPS" && below != "/s" && below != "/sec") return std::nullopt;
  return Unit{scaled ? std::pow(binary ? 1024 : 1000, prefix + 1) : 1, std::string(base)};
}

}  // namespace

std::string_view unit_at(std::string_view text) {
  static const RE2 kWord(R"([ \t]*([\pL/]+))");
  re2::StringPiece rest(text.data(), text.size()), found;
  if (!RE2::Consume(&rest, kWord, &found)) return {};
  const std::string_view word(found.data(), found.size());
  return parse_unit(word) ? word : std::string_view();
}

std::optional<double> conversion(std::string_view from, std::string_view to) {
  const std::optional<Unit> source = parse_unit(from), target = parse_unit(to);
  if (!source || !target || source->base != target->base) return std::nullopt;
  return source->scale / target->scale;
}

std::string reported_time_in(std::string_view output) {
  static const RE2 kReport(
      R"re((?im)(?:^|[^\w.])()re"
      // A number with a unit. A bare "s" needs a fraction or a space before it.
      R"re(\d+(?:\.\d+)?(?:e[-+]?\d+)? ?)re"
      R"re((?:[nuµm]s|[num]?sec|(?:nano|micro|milli)?seconds|[a-z]+/s(?:ec)?|[gt]flops|cycles)\b)re"
      R"re(|\d+(?:\.\d+ ?| )s\b)re"
      // A column's title, as in "latency (ms)".
      R"re(|[(\[](?:s|sec)[)\]]|\w*[(\[](?:[nuµm]s|[a-z]+/s)[)\]])re"
      // A key with a number, as in "mean_ms": 1.5 or latency=3.
      R"re(|(?:\w*_)?(?:[num]s|sec|seconds|time|elapsed|latency|throughput|[gt]flops))re"
      R"re("? ?[:=] *\d+(?:\.\d+)?(?:[,}\s]|$)))re");
  std::string words;
  const bool is_text = output.find('\0') == std::string_view::npos;
  if (is_text) RE2::PartialMatch(re2::StringPiece(output.data(), output.size()), kReport, &words);
  return words.substr(0, words.find_last_not_of(",} \t\r\n") + 1);
}

}  // namespace abba::tuner
