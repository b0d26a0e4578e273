#pragma once

// Whether a dispatch table still describes a worker, and still pays.

#include "tuner/jobs/compare.hpp"

namespace abba::tuner {

struct TableProblem {
  enum class Kind { kChanged, kGone, kNoFingerprint };

  Kind kind = Kind::kChanged;
  std::string site, variant, message;
};
NLOHMANN_JSON_SERIALIZE_ENUM(TableProblem::Kind,
                             {{TableProblem::Kind::kChanged, "changed"},
                              {TableProblem::Kind::kGone, "gone"},
                              {TableProblem::Kind::kNoFingerprint, "no-fingerprint"}})

// A cell that the table was tuned at.
struct CheckedCell {
  std::string device, model;
  sdk::Cell cell;
  sdk::Json evidence;
  bool checked = false;  // If not, the worker has another device, or was given another model.
  std::vector<TableProblem> problems;
  std::vector<std::string> fallbacks;  // The worker's sites that the table has no entry for.
};

struct TableCheck {
  std::string device;  // The worker's.
  std::vector<CheckedCell> cells;
};

// Asks the worker about each cell of its device. `model`, unless empty, stands for what the tunes
// were given, and limits the check to that model.
TableCheck check_table(Host& host, const WorkerSource& source, const sdk::Json& table,
                       const std::string& model);

// Compares the table, which is request.plan_b, with the default plan at one of its cells. The gate
// also fails if the bits are not those that the tune recorded.
CompareOutcome measure_table(Host& host, results::Database& database, const CheckedCell& cell,
                             CompareRequest request);

}  // namespace abba::tuner
