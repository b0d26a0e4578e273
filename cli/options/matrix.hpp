#pragma once

#include "cli/options/command.hpp"
#include "sdk/worker.hpp"

namespace abba::cli {

inline constexpr size_t kMostCells = 1000;

// cell_options(), of which the axes repeat and, but for the model, take lists such as 1,8.
Options matrix_options();
// Every combination once, with the last axis changing fastest.
std::vector<sdk::Cell> matrix_of(const Arguments& arguments);
// The same, each as the arguments that cell_options() would give.
std::vector<Arguments> matrix_points(const Arguments& arguments);

}  // namespace abba::cli
