#pragma once

// Terminal output. Names and messages come from workers and files, so everything printed here
// passes through printable().

#include <string>
#include <string_view>
#include <vector>

#include "cli/print/layout.hpp"
#include "results/json.hpp"
#include "results/store/rows/arithmetic.hpp"
#include "results/store/stated_figure.hpp"

namespace abba::cli {

// Spells out control characters, so that text cannot move the cursor or start a line.
std::string printable(std::string_view text);

// Both lines and tables are fitted to the terminal.
void print_line(std::string_view line = "");
// For those that have been laid out.
void print_lines(const Lines& lines);
void print_json(const sdk::Json& json);
// Both go to standard error.
void progress(std::string_view line);
void complain(std::string_view why);

void print_table(const std::vector<Row>& rows);
// A table under a title, unless it has only its first row.
void print_section(std::string_view title, const std::vector<Row>& rows);

inline constexpr const char* kUnknown = "-";

// Each gives kUnknown for an empty text or optional.
std::string text(const std::string& value);
inline std::string text(std::integral auto count) { return std::to_string(count); }
template <class Enum>
requires std::is_enum_v<Enum> std::string text(Enum value) { return text(results::name_of(value)); }
template <class T>
std::string text(const std::optional<T>& value) {
  return value ? text(*value) : kUnknown;
}
std::string yes_or_no(std::optional<bool> value);
// For bits.
std::string same_or_other(std::optional<bool> same);
std::string number(std::optional<double> value, int decimals);
std::string percent(std::optional<double> fraction, int decimals = 0);
std::string duration(std::optional<double> seconds);
std::string figure_text(const std::optional<results::StatedFigure>& figure);
std::string speedup(const std::optional<results::Speedup>& value);
// A command's figure, or else a worker's rate.
std::string speed_text(const std::optional<results::StatedFigure>& figure,
                       std::optional<double> tokens_per_second);
// As in "412.0 tokens/s, 71.3% of the roofline", or where arithmetic bounds it, "9100.0 tokens/s,
// 137 TFLOP/s, 21.4% of the peak".
std::string throughput(double tokens_per_second, std::optional<double> roofline_fraction,
                       const results::FlopRate& arithmetic = {});
std::string teraflops(std::optional<double> flop_rate);

// The words in which two command lines differ, with the option before them, as in "-fa 0" and
// "-fa 1". Where that is all or nothing of a line, the lines themselves.
std::pair<std::string, std::string> labels_of(const std::string& a, const std::string& b);

// As in "0123456789ab with changes".
std::string commit_in_words(const sdk::Environment& environment);

// Empty where the key is missing.
std::string value_in(const sdk::Environment& environment, const std::string& key);

}  // namespace abba::cli
