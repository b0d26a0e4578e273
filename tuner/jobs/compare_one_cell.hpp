#pragma once

#include "results/store/comparison_records.hpp"
#include "tuner/jobs/compare.hpp"
#include "tuner/measure/comparison.hpp"

namespace abba::tuner {

// Where a comparison without a budget gives up.
inline constexpr int64_t kMostReplicates = 60;

// Both sides of a comparison, on one cell.
class ComparedCell {
 public:
  // Starts the workers and runs each plan once. Records nothing.
  ComparedCell(Host& host, const CompareRequest& request, const sdk::Cell& cell);

  // Measures B against A, and records why B does not pass. Throws if either cannot be measured.
  void judge(results::RunLog& log, const Deadline& deadline);
  // Known once a comparison has been opened, even if judge() then threw.
  const std::optional<results::CellVerdict>& verdict() const { return verdict_; }

 private:
  struct Exactness {
    std::optional<bool> bits, tokens;  // Whether they are the same, if that is known.
  };

  RestartableWorker& worker_b() { return second_worker_ ? *second_worker_ : worker_a_; }
  void start_b(const WorkerSource& source);
  Plan runnable(RestartableWorker& worker, const std::string& name_or_file, const char* side);
  void note_mismatches();
  void note(results::NoteKind kind, const std::string& text);
  Exactness exactness_of(const Arm& a, const results::Inspection& of_a, const Arm& b,
                         const results::Inspection& of_b);
  void judge(const sdk::Cell& cell, const Arm& a, const Arm& b, const Deadline& deadline);

  const CompareRequest& request_;
  RestartableWorker worker_a_;
  std::optional<RestartableWorker> second_worker_;
  Plan plan_a_, plan_b_;
  std::vector<results::Note> notes_;
  std::optional<results::CellVerdict> verdict_;
};

}  // namespace abba::tuner
