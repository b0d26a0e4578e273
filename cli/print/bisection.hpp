#pragma once

#include "cli/print/text.hpp"
#include "results/store/rows/bisection.hpp"

namespace abba::cli {

// In the order of measuring, under a first row of titles.
std::vector<Row> step_rows(const results::BisectionReport& report);

}  // namespace abba::cli
