#pragma once

// Reads a command's figures and bits from its output. Refusals are std::invalid_argument.

#include "results/store/figure.hpp"
#include "tuner/space/output_source.hpp"

namespace abba::tuner {

struct CommandOutput {
  std::string output, errors;
  double seconds = 0;
  std::string results_file;  // What Google Benchmark wrote to the file that this run offered.
};

// What kAuto stands for, given this output. Refuses to time a program from outside if it reports
// its own times.
Source::Kind recognize(const CommandOutput& output);

// At least one. A bare number is in `seconds`, whatever it means. A lone figure that nothing
// names is called kLoneFigure.
results::FigureSet read_figures(const Source& source, const CommandOutput& output);
inline constexpr std::string_view kLoneFigure = "figure", kWallTime = "wall-time";

// The text that a kJson or kRegex source names.
std::string read_field(const Source& source, const CommandOutput& output);

}  // namespace abba::tuner
