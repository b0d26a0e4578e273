#pragma once

#include "results/store/figure.hpp"
#include "results/store/run_log.hpp"

namespace abba::results {

// The default or former default that the last tune of this cell was stated against; failing that,
// of its model on its device. A tune with pins may be an experiment, and counts last.
sdk::Plan last_baseline_of(Database& database, int64_t cell_id);

// Writes what a run learns about one cell on one worker.
class CellLog {
 public:
  CellLog(RunLog& run, const std::string& worker, const sdk::Cell& cell,
          const sdk::Description& description);
  // For runs without a cell: checks and benchmarks.
  CellLog(RunLog& run, const std::string& worker, const sdk::Environment& environment);
  // The cell of a reopened run.
  CellLog(RunLog& run, int64_t id) : run_(run), id_(id) {}

  RunLog& run() { return run_; }
  int64_t id() const { return id_; }
  int64_t plan_id(const sdk::Plan& plan) { return run_.plan_id(id_, plan); }

  // Each site's newest tuned choice for this cell, device, driver and thread count, unless its
  // fingerprint or shape has changed since.
  sdk::Plan stored_choices();
  sdk::Plan last_baseline() { return last_baseline_of(database(), id_); }

  // Seconds a step by site and variant, from the profiles so far. Empty where it was not timed.
  std::map<std::pair<std::string, std::string>, std::optional<double>> profiled();
  // Leaves out those whose variants have been profiled before.
  void add_kernels(const sdk::Plan& plan, std::span<const sdk::KernelProfile> kernels);

  // A whole step of the run's own plan. Its kernels replace any that its variants had.
  void put_profile(const sdk::Plan& plan, const sdk::Timing& timing,
                   std::span<const sdk::KernelProfile> kernels);
  // The speed of a run of the plan that was profiled or tuned, if its operations are known.
  void put_flop_rate(std::optional<int64_t> flop_count, double seconds);
  // Takes the profile's end-to-end ranks from the last tune of this cell.
  void link_profile_to_tune();
  void add_isolation(const std::string& site, const std::string& variant,
                     std::optional<double> seconds, const std::string& error);

  void put_trials(const std::string& site, const std::map<std::string, Trial>& trials);
  void put_class_winner(const std::string& site, const std::string& numerics,
                        const std::string& variant, const Trial& trial);
  void clear_class_winners();
  void put_tuning(const Tuning& tuning);
  void put_calibration(const Calibration& calibration);
  void add_checks(std::span<const sdk::Check> checks);
  void add_benchmarks(std::span<const Benchmark> benchmarks);

 private:
  Database& database() { return run_.database(); }
  void add_sites(std::span<const sdk::Site> sites);
  void add_counters(const char* name, const Json& counters);
  // The cell of the last complete tune of this cell, device and driver, or null.
  Json tuned_cell();

  RunLog& run_;
  int64_t id_ = 0;
};

// The cell of an unfinished run, if it got as far as recording one.
std::optional<int64_t> cell_of_run(Database& database, int64_t run);

// What differs in `description`, so that the cell's samples no longer apply; empty if nothing does.
std::string change_since(Database& database, int64_t cell_id, const sdk::Description& description);

}  // namespace abba::results
