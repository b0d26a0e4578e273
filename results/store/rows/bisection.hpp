#pragma once

// A bisection is a run whose steps are ordinary comparisons, with a tag in their settings. What it
// concludes from one is a note on it.

#include "results/store/rows/comparisons.hpp"

namespace abba::results {

enum class Symptom { kSlower, kBits };
NLOHMANN_JSON_SERIALIZE_ENUM(Symptom, {{Symptom::kSlower, "slower"}, {Symptom::kBits, "bits"}})

enum class StepRole { kEnds, kSearch, kCheck };
NLOHMANN_JSON_SERIALIZE_ENUM(StepRole, {{StepRole::kEnds, "ends"},
                                        {StepRole::kSearch, "search"},
                                        {StepRole::kCheck, "check"}})

// Positions count the commits since the good one.
struct StepTag {
  std::string bisection;  // Its uid.
  StepRole role = StepRole::kEnds;
  int64_t position_a = 0, position_b = 0;
  std::string commit_a, commit_b, subject;  // The subject is B's.
  std::string cell;  // In words, where the step measures only a part of a matrix.

  ABBA_FIELDS(role, position_a, position_b, commit_a, commit_b, subject, cell)
  Json settings() const;
};

struct BisectionStep : StepTag {
  int64_t run = 0;
  RunState state = RunState::kRunning;
  std::string error;  // Why it was skipped.
  // Those of its worst cell.
  std::optional<int64_t> comparison;
  std::optional<Status> verdict, fault;
  std::optional<Speedup> speedup;
  std::optional<int64_t> replicates;
  std::optional<bool> bit_exact;
  std::optional<NoteKind> conclusion;
  std::string message;

  ABBA_MORE_FIELDS(StepTag, run, state, error, comparison, verdict, fault, speedup, replicates,
                   bit_exact, conclusion, message)
};

struct BisectionReport {
  std::string good, bad;  // Commits.
  int64_t commits = 0;
  std::optional<NoteKind> outcome;  // Unknown until it has ended.
  std::string message;
  std::vector<std::string> culprits;  // Oldest first.
  std::vector<BisectionStep> steps;

  ABBA_FIELDS(good, bad, commits, outcome, message, culprits, steps)
};

// Those that were measured to their end, or skipped, in their order.
std::vector<BisectionStep> bisection_steps(Database& database, const std::string& uid);
BisectionReport read_bisection_report(Database& database, const RunRow& run);

// Replaces an earlier note of this kind.
void put_conclusion(Database& database, int64_t comparison, const Note& note);
std::vector<double> log_speedups_of(Database& database, int64_t comparison);

// The newest with this tag.
std::optional<RunRow> bisection_for_night(Database& database, const std::string& night,
                                          const std::string& regression);
// Those of `abba bisect` that have stopped early, newest first.
std::vector<RunRow> unfinished_bisections(Database& database);

}  // namespace abba::results
