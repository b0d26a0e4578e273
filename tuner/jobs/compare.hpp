#pragma once

#include "results/reports/run_report.hpp"
#include "tuner/jobs/gate.hpp"
#include "tuner/measure/sampling_rules.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

struct MeasuringRules {
  double threshold = 0.005;
  std::optional<double> budget;  // Seconds.
  double patience = 30;          // For spoiled blocks, in seconds.
  SamplingRules sampling;
  bool undecided_passes = false;  // If it has an interval. What was not measured never passes.
  // How many requests like this one a gate depends on. They share its chance of a false alarm.
  int64_t requests_in_gate = 1;
};

struct CompareRequest {
  WorkerSource worker_a;
  std::optional<WorkerSource> worker_b;  // Without it, both plans run in one process.
  std::string plan_a = "default", plan_b = "default";
  sdk::Cell cell;
  results::BitsPolicy bits = results::BitsPolicy::kKeep;
  MeasuringRules rules;
  sdk::Json settings;
  std::vector<sdk::Cell> cells;  // A matrix, in place of `cell`.
  bool take_turns = false;       // Even if the workers seem to fit on the device together.
  bool profile = false;          // Also find the sites whose kernels changed in time or resources.
  bool named_by_worker = false;  // Even if the sides' plans differ.
  std::vector<std::string> notes;  // On how the sides were set up, for the report.
  // If set, sees B's bits. Its objection comes before any other.
  std::function<std::optional<results::Objection>(const std::string& bits)> review_bits;
  // If set, replicates are taken until it accepts their log speedups, verdict or not.
  std::function<bool(std::span<const double>)> enough;
  // How many runs of each side a cell can read for free, as they were made for another figure.
  std::function<size_t(const sdk::Cell&)> kept_runs = [](const sdk::Cell&) { return size_t{0}; };
};

struct CompareOutcome : GateOutcome {
  results::RunReport report;
};

// B against A. The gate fails on a regression, a wrong result or bits that the policy forbids, and
// is undecided if a regression could not be ruled out. The cells of a matrix share the error and
// the budget, and the outcome is the worst one's. A cell that cannot be measured is skipped, and
// leaves the gate undecided at best; if all are, the first one's error is thrown.
CompareOutcome compare(Host& host, results::Database& database, const CompareRequest& request);

struct CalibrateRequest {
  WorkerSource worker;
  sdk::Cell cell;
  std::string plan = "default";
  int64_t comparisons = 10;
  MeasuringRules rules;
  sdk::Json settings;
};

// Compares a plan with itself, as `compare` would, several times.
results::RunReport calibrate(Host& host, results::Database& database,
                             const CalibrateRequest& request);

}  // namespace abba::tuner
