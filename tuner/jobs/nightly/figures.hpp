#pragma once

#include "results/store/night_log.hpp"
#include "tuner/jobs/nightly/placement.hpp"
#include "tuner/jobs/nightly/task.hpp"

namespace abba::tuner {

// If tonight's engine is a plain command, gives each of its figures a cell of the night. Unless the
// file names them, the command runs once for each cell, on one of `processors` if there are any.
// A space with weights has one choice for all of its figures, and so keeps one cell.
void split_cells_by_figure(const Host& host, results::NightLog& night, const NightFile& file,
                           const Engine& tonight, const std::vector<Processor>& processors);

// Makes one task of those that differ only in their figure.
std::vector<Task> join_figures(std::vector<Task> tasks);

}  // namespace abba::tuner
