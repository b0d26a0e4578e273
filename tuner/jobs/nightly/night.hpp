#pragma once

#include "results/reports/run_report.hpp"
#include "tuner/jobs/gate.hpp"
#include "tuner/jobs/nightly/night_file.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {

using results::Executor;

struct NightRequest {
  NightFile file;
  Executor executor = Executor::kLocal;
  bool resume = false;                   // Continue the newest night of this name, if unfinished.
  std::string program, built_in_worker;  // The paths of abba and abba-decode.
  bool undecided_passes = false;         // If each such comparison has an interval.
};

struct NightOutcome : GateOutcome {
  results::RunReport report;
};

// Runs and records a night (docs/nightly.md). Its run is `failed` if any cell is.
NightOutcome run_night(Host& host, results::Database& database, NightRequest request);

}  // namespace abba::tuner
