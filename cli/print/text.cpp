#include "cli/print/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "cli/print/progress.hpp"
#include "tuner/measure/comparison.hpp"

namespace abba::cli {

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

void print_lines(const Lines& lines) {
  hide_progress();
  for (const std::string& line : lines) fmt::print("{}\n", line);
}

void print_line(std::string_view line) { print_lines(wrapped(line, width_of(STDOUT_FILENO))); }

void print_json(const sdk::Json& json) { print_lines({results::to_text(json, 2)}); }

void progress(std::string_view line) {
  std::fflush(stdout);  // In a log of both streams, it would otherwise land within a line.
  write_above_progress(printable(line));
}

void complain(std::string_view why) {
  hide_progress();
  progress(fmt::format("abba: {}", why));
}

void print_table(const std::vector<Row>& rows) {
  print_lines(table_lines(rows, width_of(STDOUT_FILENO)));
}

void print_section(std::string_view title, const std::vector<Row>& rows) {
  if (rows.size() == 1) return;
  print_line(title);
  print_table(rows);
  print_line();
}

std::string text(const std::string& value) { return value.empty() ? kUnknown : value; }

std::string yes_or_no(std::optional<bool> value) {
  if (!value) return kUnknown;
  return *value ? "yes" : "no";
}

std::string same_or_other(std::optional<bool> same) {
  if (!same) return kUnknown;
  return *same ? "same" : "other";
}

std::string number(std::optional<double> value, int decimals) {
  if (!value) return kUnknown;
  const double x = *value;
  return std::abs(x) < 1e15 ? fmt::format("{:.{}f}", x, decimals) : fmt::format("{:.3g}", x);
}

std::string percent(std::optional<double> fraction, int decimals) {
  return fraction ? number(100 * *fraction, decimals) + "%" : kUnknown;
}

std::string duration(std::optional<double> seconds) {
  if (!seconds) return kUnknown;
  const double value = *seconds;
  if (value < 1e-6) return fmt::format("{:.1f} ns", value * 1e9);
  if (value < 1e-3) return fmt::format("{:.2f} us", value * 1e6);
  return value < 1 ? fmt::format("{:.3f} ms", value * 1e3) : fmt::format("{:.1f} s", value);
}

std::string figure_text(const std::optional<results::StatedFigure>& figure) {
  if (!figure) return kUnknown;
  const double value = figure->value;
  if (figure->unit == results::kTimeUnit) {
    return value < 1 ? duration(value) : number(value, 3) + " s";
  }
  return (value < 1e6 ? fmt::format("{:.6g}", value) : number(value, 0)) +
         (figure->unit.empty() ? "" : " " + figure->unit);
}

std::string speedup(const std::optional<results::Speedup>& value) {
  return value ? tuner::to_string(*value) : kUnknown;
}

std::string teraflops(std::optional<double> flop_rate) {
  if (!flop_rate) return kUnknown;
  const double rate = *flop_rate / 1e12;
  return rate < 100 ? fmt::format("{:.3g}", rate) : number(rate, 0);
}

std::string throughput(double tokens_per_second, std::optional<double> roofline_fraction,
                       const results::FlopRate& arithmetic) {
  if (arithmetic.is_bound(roofline_fraction)) {
    return fmt::format("{} tokens/s, {} TFLOP/s, {} of the peak", number(tokens_per_second, 1),
                       teraflops(arithmetic.flop_rate), percent(arithmetic.peak_fraction, 1));
  }
  return number(tokens_per_second, 1) + " tokens/s" +
         (roofline_fraction ? ", " + percent(roofline_fraction, 1) + " of the roofline" : "");
}

std::string speed_text(const std::optional<results::StatedFigure>& figure,
                       std::optional<double> tokens_per_second) {
  return figure || !tokens_per_second ? figure_text(figure) : throughput(*tokens_per_second, {});
}

std::pair<std::string, std::string> labels_of(const std::string& a, const std::string& b) {
  const auto words_of = [](const std::string& line) {
    std::istringstream stream(line);
    return std::vector<std::string>(std::istream_iterator<std::string>(stream), {});
  };
  const std::vector<std::string> of_a = words_of(a), of_b = words_of(b);
  auto first = std::ranges::mismatch(of_a, of_b).in1 - of_a.begin();
  const auto shortest = std::min(std::ssize(of_a), std::ssize(of_b));
  const auto same_end = std::min(
      std::mismatch(of_a.rbegin(), of_a.rend(), of_b.rbegin(), of_b.rend()).first - of_a.rbegin(),
      shortest - first);
  if (of_a == of_b || first + same_end == 0) return {a, b};
  const bool only_added = first + same_end == shortest;
  if (!only_added && first > 0 && of_a[first - 1].starts_with('-') && !of_a[first].starts_with('-'))
    --first;
  const auto part = [&](const std::vector<std::string>& words) {
    return fmt::to_string(fmt::join(words.begin() + first, words.end() - same_end, " "));
  };
  const std::string in_a = part(of_a), in_b = part(of_b);
  return {in_a.empty() ? "without " + in_b : in_a, in_b.empty() ? "without " + in_a : in_b};
}

std::string commit_in_words(const sdk::Environment& environment) {
  return fmt::format("{:.12}{}", text(value_in(environment, "commit")),
                     value_in(environment, "dirty") == "true" ? " with changes" : "");
}

std::string value_in(const sdk::Environment& environment, const std::string& key) {
  const auto found = environment.find(key);
  return found == environment.end() ? "" : found->second;
}

}  // namespace abba::cli
