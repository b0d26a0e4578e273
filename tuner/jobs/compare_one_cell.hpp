#pragma once

#include "results/store/comparison_records.hpp"
#include "tuner/jobs/compare.hpp"
#include "tuner/measure/plan_checker.hpp"

namespace abba::tuner {

// Where a comparison without a budget gives up.
inline constexpr int64_t kMostReplicates = 60;

// Of each side of a command.
inline constexpr size_t kRunsOfAReplicate = 4;

// Both sides of a comparison, on one cell.
class ComparedCell {
 public:
  // Starts the workers and runs each plan once. Records nothing.
  ComparedCell(Host& host, const CompareRequest& request, const sdk::Cell& cell,
               int64_t sharing_the_error);

  // The steps, in order. Each throws if a side cannot be measured.
  // Records the cell, and compares the sides' bits.
  void open(results::RunLog& log);
  // Times B against A up to `most` replicates in all, and records why B does not pass so far. It
  // may be repeated.
  void measure(int64_t most, const Deadline& deadline);
  // Adds the replicates that other figures have paid for, while they are of use.
  void read_kept_runs();
  // Records the sites that changed, and the notes.
  void explain(const Deadline& deadline);

  bool is_open(int64_t most) const;
  double seconds_per_replicate() const {
    return seconds_spent_ / static_cast<double>(comparison_->replicates().size());
  }
  // Whether B could yet turn out slower.
  bool holds_up_the_gate() const;
  // Leaves the device to another cell, until the next step.
  void stop_workers();
  // Known once a comparison has been opened, even if a step then threw.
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
  void compare_bits();
  bool rules_out_a_regression() const;
  std::string why_undecided() const;
  std::optional<Objection> objection(const std::vector<results::SiteChange>& changes) const;
  void conclude(const std::optional<Objection>& objection);
  void concluding_on_failure(const std::function<void()>& step);

  const CompareRequest& request_;
  int64_t sharing_the_error_;
  RestartableWorker worker_a_;
  std::optional<RestartableWorker> second_worker_;
  Plan plan_a_, plan_b_;
  std::vector<results::Note> notes_;

  // From open() on.
  struct Recorded {
    Recorded(results::CellLog& log, RestartableWorker& worker, const MeasuringRules& rules,
             const Plan& plan, const std::string& name)
        : target{worker, log, rules.patience, rules.sampling}, arm{target, plan, name} {}

    Target target;
    Arm arm;
    Inspection inspection;
  };
  std::optional<results::CellLog> log_a_, log_b_;
  std::unique_ptr<Recorded> a_, b_;
  std::unique_ptr<Comparison> comparison_;
  Exactness same_;
  double seconds_spent_ = 0;
  std::optional<results::CellVerdict> verdict_;
};

}  // namespace abba::tuner
