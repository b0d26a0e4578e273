#include "cli/print/text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/measure/comparison.hpp"

namespace abba::cli {
namespace {

constexpr const char* kUnknown = "-";

size_t characters_in(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // In UTF-8, the controls U+0080 to U+009F are 0xc2 and then their own value.
    const bool c1 = byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    if (c1 || byte < ' ' || byte == 0x7f) {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[c1 ? ++i : i]));
    } else {
      safe += text[i];
    }
  }
  return safe;
}

void print_line(std::string_view line) { fmt::print("{}\n", printable(line)); }

void print_json(const Json& json) { fmt::print("{}\n", results::to_text(json, 2)); }

void progress(std::string_view line) {
  // A closed terminal is no reason to lose a run, so the result is not checked.
  std::fputs((printable(line) + '\n').c_str(), stderr);
}

void complain(std::string_view why) {
  std::fflush(stdout);
  progress(fmt::format("abba: {}", why));
}

void print_table(const std::vector<Row>& rows) {
  std::vector<std::string> lines(rows.size());
  std::vector<size_t> widths(rows.size());
  for (size_t column = 0; column < rows.front().size(); ++column) {
    const auto known = [&](const Row& row) { return row[column] != kUnknown; };
    if (rows.size() > 1 && std::none_of(rows.begin() + 1, rows.end(), known)) continue;
    const size_t start = std::ranges::max(widths) + 2;
    for (size_t i = 0; i < rows.size(); ++i) {
      const std::string cell = printable(rows[i][column]);
      lines[i].append(start - widths[i], ' ') += cell;
      widths[i] = start + characters_in(cell);
    }
  }
  for (const std::string_view line : lines) {
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_section(std::string_view title, const std::vector<Row>& rows) {
  if (rows.size() == 1) return;
  print_line(title);
  print_table(rows);
  print_line();
}

std::string text(const Json& value) {
  if (value.is_null()) return kUnknown;
  return value.is_string() ? value.get<std::string>() : results::to_text(value);
}

std::string yes_or_no(const Json& value) {
  if (value.is_null()) return kUnknown;
  return value == true ? "yes" : "no";
}

std::string number(const Json& value, int decimals) {
  if (!value.is_number()) return kUnknown;
  const double x = value.get<double>();
  return std::abs(x) < 1e15 ? fmt::format("{:.{}f}", x, decimals) : fmt::format("{:.3g}", x);
}

std::string percent(const Json& fraction, int decimals) {
  return fraction.is_number() ? number(100 * fraction.get<double>(), decimals) + "%" : kUnknown;
}

std::string duration(const Json& seconds) {
  if (!seconds.is_number()) return kUnknown;
  const double value = seconds.get<double>();
  if (value < 1e-3) return fmt::format("{:.2f} us", value * 1e6);
  return value < 1 ? fmt::format("{:.3f} ms", value * 1e3) : fmt::format("{:.1f} s", value);
}

std::string speedup(const Json& estimate, const Json& low, const Json& high) {
  if (estimate.is_null()) return kUnknown;
  return tuner::to_string({estimate, results::maybe<double>(low).value_or(0),
                           results::maybe<double>(high).value_or(0)});
}

std::string speedup(const Json& interval) {
  if (interval.is_null()) return kUnknown;
  return speedup(interval["estimate"], interval["low"], interval["high"]);
}

}  // namespace abba::cli
