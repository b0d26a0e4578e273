#pragma once

// Jobs that ask one thing of one program, and compare nothing.

#include "results/reports/run_report.hpp"
#include "results/store/rows/arithmetic.hpp"
#include "tuner/jobs/gate.hpp"
#include "tuner/space/plans.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

struct DecodeOutcome {
  sdk::Description description;
  ResolvedPlan plan;
  sdk::Decoded decoded;
  std::optional<double> tokens_per_second, roofline_fraction;
  results::FlopRate arithmetic;
};

// Refuses a stale table with GateFailed.
DecodeOutcome decode(Host& host, const WorkerSource& source, const sdk::Cell& cell,
                     const std::string& plan, const sdk::DecodeRequest& request);

struct VerifyOutcome : GateOutcome {
  results::RunReport report;
};

// Records the worker's checks of its variants. The gate fails if any of them does.
VerifyOutcome verify(Host& host, results::Database& database, const WorkerSource& source,
                     const sdk::Json& settings);

// Runs a Google Benchmark program, and records its rows. Returns nothing if the
// program measured nothing, as when it only lists its benchmarks.
std::optional<results::RunReport> bench(Host& host, results::Database& database,
                                        std::vector<std::string> arguments,
                                        const std::string& device_hint, const sdk::Json& settings);

}  // namespace abba::tuner
