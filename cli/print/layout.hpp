#pragma once

// Fits text and tables to a width. What comes out has passed through printable().

#include <limits>
#include <string>
#include <vector>

namespace abba::cli {

using Lines = std::vector<std::string>;
using Row = std::vector<std::string>;

inline constexpr size_t kAnyWidth = std::numeric_limits<size_t>::max();
inline constexpr size_t kSummaryWidth = 100;

// $COLUMNS, or else that of the terminal. A file or a pipe takes any width.
size_t width_of(int descriptor);

// Breaks at spaces where it can. Later lines are indented by `hanging`.
Lines wrapped(std::string_view text, size_t width, size_t hanging = 2);

// Aligns the columns under the first row, and leaves out those that are unknown throughout. Long
// cells wrap. If that is not enough, the last columns go into another table below.
Lines table_lines(const std::vector<Row>& rows, size_t width);

}  // namespace abba::cli
