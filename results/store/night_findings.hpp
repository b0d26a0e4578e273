#pragma once

#include "results/store/database.hpp"

namespace abba::results {

enum class FindingKind { kUndecided, kRegression, kChangedBits, kChangedChoice, kWrong, kBisected };
NLOHMANN_JSON_SERIALIZE_ENUM(FindingKind, {{FindingKind::kUndecided, "undecided"},
                                           {FindingKind::kRegression, "regression"},
                                           {FindingKind::kChangedBits, "changed-bits"},
                                           {FindingKind::kChangedChoice, "changed-choice"},
                                           {FindingKind::kWrong, "wrong"},
                                           {FindingKind::kBisected, "bisected"}})

// Replaces the findings of a row of `night_cells` by what its tunes and comparisons show. Stored
// hashes and choices are compared across nights, and stored timings never.
void derive_findings(Database& database, int64_t night_cell);

}  // namespace abba::results
