#pragma once

#include <deque>
#include <span>
#include <tuple>

#include "base/file_lock.hpp"
#include "results/store/database.hpp"
#include "results/store/records.hpp"

namespace abba::results {

// Writes one run, and commits each record as it arrives. Reopened on an unfinished run, it hands
// back that run's inspections and comparisons in their first order, so the same search retraces
// its steps without measuring them again.
class RunLog {
 public:
  struct Spent {
    double seconds = 0, worker_seconds = 0;
  };

  RunLog(Database& database, RunKind kind, const Json& settings);
  RunLog(Database& database, int64_t unfinished_run);

  int64_t id() const { return id_; }
  Database& database() { return database_; }
  // `clock` gives this attempt's time so far. It is read at every replicate, so that a killed
  // attempt counts too, and last by finish().
  void keep_time(std::function<Spent()> clock) { clock_ = std::move(clock); }
  void finish(RunState state, const std::string& error);

  int64_t plan_id(int64_t cell, const sdk::Plan& plan);

  std::optional<Inspection> recall_inspection(int64_t plan);
  void add_inspection(int64_t plan, const Inspection& inspection);

  ComparisonHistory open_comparison(const ComparisonHead& head);
  int64_t begin_replicate(int64_t comparison);
  // `spoiled` flags the whole block.
  void add_block(int64_t replicate, int block, std::span<const Sample> samples,
                 const std::string& spoiled);
  void end_replicate(int64_t id, const Replicate& replicate, int64_t comparison,
                     const ComparisonResult& so_far);
  // Those so far no longer count. Their samples stay.
  void discard_replicates(int64_t comparison);
  // For a plan that runs as B, with no other side.
  void end_replicate_alone(int64_t id, const Replicate& replicate);
  void set_seconds_alone(int64_t comparison, double seconds);
  // The result of a comparison that needs no runs, as its sides are one plan.
  void set_identical(int64_t comparison);
  void set_fault(int64_t comparison, const Objection& fault);
  void clear_fault(int64_t comparison);
  sdk::Plan plan_b_of(int64_t comparison);

  int64_t add_fault(int64_t comparison, Side side, const Objection& fault);
  // The other arm is to blame.
  void excuse_fault(int64_t id);
  // Those that were not excused, oldest first.
  std::vector<ArmFault> crashes_and_hangs();

  void set_exactness(int64_t comparison, std::optional<bool> bits, std::optional<bool> tokens);

 private:
  void load_history();
  void save_time();

  Database& database_;
  int64_t id_ = 0;
  std::optional<base::FileLock> alive_;
  std::function<Spent()> clock_ = [] { return Spent(); };
  Spent saved_;
  std::map<std::pair<int64_t, sdk::Plan>, int64_t> plans_;
  std::set<std::string> metrics_;
  std::map<int64_t, std::deque<Inspection>> past_inspections_;
  std::map<std::tuple<Purpose, int64_t, int64_t>, std::deque<ComparisonHistory>> past_comparisons_;
};

// A row of `runs`.
struct RunRow {
  int64_t run = 0;
  std::string uid;
  std::string kind;  // As recorded, since a later abba may have other kinds.
  RunState state = RunState::kRunning;
  std::string started, finished, host, abba_version;
  Json settings;  // The options, as the command line or a night's file gave them.
  std::string error;
  std::optional<double> seconds, worker_seconds;

  RunKind known_kind() const { return Json(kind).get<RunKind>(); }

  ABBA_FIELDS(run, uid, kind, state, started, finished, host, abba_version, settings, error,
              seconds, worker_seconds)
};

// A killed run could not say that it was interrupted, and is still recorded as running.
RunState true_state(RunState recorded, const std::string& host, const std::string& uid);

struct DatedRun {
  int64_t run = 0;
  std::string stamp;
};
// One that is more than a minute ahead of this host's clock.
std::optional<DatedRun> first_run_in_the_future(Database& database);

// Sets the columns speedup, low and high.
void put_speedup(Json& row, const std::optional<Speedup>& speedup);

}  // namespace abba::results
