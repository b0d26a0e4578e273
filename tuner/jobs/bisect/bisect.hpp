#pragma once

#include "tuner/git/commit_line.hpp"
#include "tuner/jobs/compare.hpp"

namespace abba::tuner {

struct BisectRequest {
  std::vector<Commit> line;  // From the good commit to the bad one.
  // Gives a comparison its workers, plans and cells, or throws.
  std::function<void(const Commit& a, const Commit& b, CompareRequest&)> set_sides;
  CompareRequest comparison;                // Its budget is that of each comparison.
  std::optional<results::Symptom> symptom;  // By default, what the ends' comparison objects to.
  std::optional<double> end;                // On the host's clock. No comparison starts after it.
  sdk::Json settings = sdk::Json::object();
  std::optional<int64_t> resume;  // An unfinished run of the same request.
};

// Finds and records the commits that made the last of the line worse than the first
// (docs/bisect.md). The gate passes if it is no worse, and fails if it is.
CompareOutcome bisect(Host& host, results::Database& database, const BisectRequest& request);

}  // namespace abba::tuner
