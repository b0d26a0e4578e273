#pragma once

// Whether a dispatch table still describes a worker, and still pays.

#include "tuner/jobs/compare.hpp"

namespace abba::tuner {

struct TableProblem {
  enum class Kind { kChanged, kGone, kNoFingerprint };

  Kind kind = Kind::kChanged;
  std::string site, variant, message;

  ABBA_FIELDS(kind, site, variant, message)
};
NLOHMANN_JSON_SERIALIZE_ENUM(TableProblem::Kind,
                             {{TableProblem::Kind::kChanged, "changed"},
                              {TableProblem::Kind::kGone, "gone"},
                              {TableProblem::Kind::kNoFingerprint, "no-fingerprint"}})

// The table against a cell's baseline.
struct TableMeasurement {
  int64_t run = 0;
  std::optional<results::Status> verdict;
  std::optional<results::Speedup> speedup;
  std::optional<bool> bit_exact;
  std::string message;

  ABBA_FIELDS(run, verdict, speedup, bit_exact, message)
};

// A cell that the table was tuned at.
struct CheckedCell {
  std::string device, model;
  sdk::Cell cell;
  results::BitsPolicy bits_policy = results::BitsPolicy::kKeep;  // Against the baseline.
  std::string baseline = "default";  // Or the former default, if the tune was made under that.
  std::optional<std::string> tuned_bits;
  bool checked = false;  // If not, the worker has another device, or was given another model.
  std::vector<TableProblem> problems;
  std::vector<std::string> fallbacks;  // The worker's sites that the table has no entry for.
  std::optional<TableMeasurement> measured;
  std::string command_takes;  // Known once it has been checked.

  ABBA_FIELDS(device, model, cell, checked, problems, fallbacks, measured, command_takes)
};

struct TableCheck : GateOutcome {
  std::string device;  // The worker's.
  std::vector<CheckedCell> cells;

  ABBA_FIELDS(device, cells)
};

// Asks the worker about each cell of its device. `model`, unless empty, stands for what the tunes
// were given, and limits the check to that model. The gate fails if the table is stale, and is
// undecided if no cell was checked.
TableCheck check_table(Host& host, const WorkerSource& worker, const sdk::Json& table,
                       const std::string& model);

// Compares the table, which is request.plan_b, with the baseline of each cell that was checked.
// They share the budget. The gate also fails if the bits are not those that the tune recorded.
void measure_table(Host& host, results::Database& database, CompareRequest request,
                   TableCheck& check);

}  // namespace abba::tuner
