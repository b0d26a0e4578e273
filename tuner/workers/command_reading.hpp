#pragma once

// Where a command's figures and bits come from, and how they are read from its output. Refusals
// are std::invalid_argument.

#include <memory>

#include "results/exchange/figure.hpp"

namespace re2 {
class RE2;
}

namespace abba::tuner {

struct CommandOutput {
  std::string output, errors;
  double seconds = 0;
};

struct Source {
  enum class Kind { kAuto, kWallTime, kLlamaBench, kGoogleBenchmark, kJson, kRegex, kFile };

  Kind kind = Kind::kAuto;
  std::string argument;  // What follows the colon.
  std::shared_ptr<const re2::RE2> pattern;

  std::string spelling() const;
  // Only the user knows which way such a figure is better.
  bool is_bare_number() const { return kind == Kind::kJson || kind == Kind::kRegex; }
};

// Their messages follow the name of the option or key, as in "takes ...".
Source parse_figure_source(const std::string& text);
Source parse_bits_source(const std::string& text);

// What kAuto stands for, given this output. Refuses the tables that the two programs print.
Source::Kind recognize(const CommandOutput& output);

// At least one. A bare number is in `seconds`, whatever it means. A lone figure that nothing
// names is called kLoneFigure.
results::FigureSet read_figures(const Source& source, const CommandOutput& output);
inline constexpr std::string_view kLoneFigure = "figure", kWallTime = "wall-time";

// The text that a kJson or kRegex source names.
std::string read_field(const Source& source, const CommandOutput& output);

}  // namespace abba::tuner
