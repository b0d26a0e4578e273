#pragma once

#include <deque>
#include <limits>

#include "results/store/cell_log.hpp"
#include "tuner/measure/statistics.hpp"
#include "tuner/space/plans.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

// A worker, and the record of what is measured on it.
struct Target {
  RestartableWorker& worker;
  results::CellLog& log;
  double patience = 30;  // Seconds of nothing but spoiled blocks, after which a run gives up.
};

struct Arm {
  Target& target;
  Plan plan;
  std::string name;
};

struct Deadline {
  Host& host;
  double at = std::numeric_limits<double>::infinity();

  bool passed() const { return host.now() >= at; }
};

// Plan B against plan A, in replicates of A/B/B/A blocks. Arms on two targets get fresh
// processes for every replicate, or for every turn if their workers take turns. Every block is in
// the database as soon as it ends.
class Comparison {
 public:
  struct Label {
    results::Purpose purpose = results::Purpose::kTrial;
    double threshold = 0;
    std::string site, title;
  };

  Comparison(Arm a, Arm b, const Label& label);

  // Adds one replicate, or sets fault() if B cannot run. Throws if A cannot run even alone. Every
  // fault of either arm is recorded.
  void extend();
  // Extends until there is a verdict, or up to `most` replicates.
  void decide(int64_t most, const Deadline& deadline);
  // As decide() and then sharpen(), but gives up early on a verdict that the noise puts out of
  // reach.
  void estimate(const Deadline& deadline);
  // Extends a little further, while the interval is wide for the size of the change.
  void sharpen(const Deadline& deadline);

  int64_t id() const { return id_; }
  const Plan& plan_b() const { return b_.plan; }
  const std::optional<results::Objection>& fault() const { return fault_; }
  std::span<const double> log_speedups() const { return log_speedups_; }
  std::span<const results::Replicate> replicates() const { return replicates_; }
  // The log ratio of every two neighbouring runs.
  std::span<const double> pair_ratios() const { return pair_ratios_; }
  Summary summary() const { return summarize(log_speedups_); }
  results::ComparisonResult result() const;

 private:
  using Instances = std::array<std::optional<RestartableWorker::Instance>, 2>;
  using Block = std::array<results::Sample, 4>;
  using Order = std::array<Side, 2>;
  struct Tally;

  results::RunLog& log() { return a_.target.log.run(); }
  Arm& arm(Side side) { return side == Side::kA ? a_ : b_; }
  sdk::Timing run(Instances& instances, Side side);
  int blocks_for(double run_seconds) const;
  bool try_replicate();
  bool measure_side_by_side(const Order& order, Tally& tally);
  bool measure_in_turns(const Order& order, Tally& tally);
  void add_block(const Block& block, Tally& tally);
  void accept(const results::Replicate& replicate);
  void try_a_alone(bool at_length);
  void blame_b(const results::Objection& objection);

  Arm a_, b_;
  Label label_;
  int64_t id_ = 0;
  std::deque<results::Replicate> recalled_;
  std::optional<results::Objection> recalled_fault_, fault_;
  std::vector<results::Replicate> replicates_;
  std::vector<double> log_speedups_, pair_ratios_;
  Side current_side_ = Side::kA;  // Whose request is in flight.
  bool b_has_run_ = false;
  std::string last_spoiler_;
};

// As in "1.012 [1.009, 1.015]".
std::string to_string(const Speedup& speedup);

}  // namespace abba::tuner
