#pragma once

#include "results/store/night_log.hpp"
#include "tuner/jobs/nightly/placement.hpp"

namespace abba::tuner {

// If tonight's engine is a plain command, gives each of its figures a cell of the night. Unless the
// file names them, the command runs once for each cell, on one of `processors` if there are any.
void split_cells_by_figure(const Host& host, results::NightLog& night, const NightFile& file,
                           const Engine& tonight, const std::vector<Processor>& processors);

}  // namespace abba::tuner
