#pragma once

#include <deque>
#include <limits>

#include "results/store/cell_log.hpp"
#include "tuner/measure/judgement.hpp"
#include "tuner/measure/sampling_rules.hpp"
#include "tuner/space/plans.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

// A worker, and the record of what is measured on it.
struct Target {
  RestartableWorker& worker;
  results::CellLog& log;
  double patience = 30;  // Seconds of nothing but spoiled blocks, after which a run gives up.
  SamplingRules sampling;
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
    int64_t sharing_the_error = 1;  // The comparisons that one gate depends on.
  };

  Comparison(Arm a, Arm b, const Label& label);

  // Adds one replicate, or sets fault() if B cannot run. Throws if A cannot run even alone. Every
  // fault of either arm is recorded.
  void extend();
  // From now on it looks for what a quick race would miss: rare stalls, a long warm-up, and
  // instances in two modes. Some replicates are longer for that, as far as `deadline` allows.
  void look_closely(const Deadline& deadline) { close_look_ends_ = deadline.at; }
  // Whether that look wants more replicates, and they are cheap or were asked for.
  bool lacks_evidence() const;
  bool is_short_of_min_replicates() const;
  // Whether more replicates are needed for a verdict, and could give one.
  bool is_open() const;
  // From now on, decide() tells the host how far it is.
  void report_progress_as(std::string doing) { doing_ = std::move(doing); }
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
  std::span<const double> log_speedups() const { return judgement_.log_speedups; }
  std::span<const results::Replicate> replicates() const { return replicates_; }
  Summary summary() const { return summarize(log_speedups()); }
  results::ComparisonResult result() const;
  bool found_long_warm_up() const { return found_warm_up_ > 0; }
  // What was awkward about the times, and what a close look was too short to see.
  std::vector<results::Note> notes() const;

 private:
  using Instances = std::array<std::optional<RestartableWorker::Instance>, 2>;
  using Block = std::array<results::Sample, 4>;
  using Order = std::array<Side, 2>;
  struct Tally;

  // Either count misses a stall in one run of 20, or a slow mode in 30% of instances, about once in
  // 100 comparisons.
  static constexpr int64_t kEnoughRuns = 96, kEnoughInstances = 12;
  static constexpr int kBlocksInALongReplicate = 24;

  results::RunLog& log() { return a_.target.log.run(); }
  Arm& arm(Side side) { return side == Side::kA ? a_ : b_; }
  const SamplingRules& rules() const { return a_.target.sampling; }
  bool runs_afresh() const {
    return a_.target.worker.runs_afresh() && b_.target.worker.runs_afresh();
  }
  bool is_final_figure() const;

  // replicates.cpp
  sdk::Timing run(Instances& instances, Side side);
  int64_t warm_up_runs() const;
  int blocks_for(double run_seconds) const;
  double seconds_for_long_replicate() const;
  void start_workers(const Order& order);
  bool measure_side_by_side(const Order& order, Tally& tally);
  bool measure_in_turns(const Order& order, Tally& tally);
  void add_block(const Block& block, Tally& tally);
  bool needs_more_warm_up(const Tally& tally);
  bool try_replicate();

  // comparison.cpp
  int64_t runs() const;
  bool lacks_instances() const;
  void accept(results::Replicate replicate, double seconds_with_starts);
  void try_a_alone(bool at_length);
  void blame_b(const results::Objection& objection);

  Arm a_, b_;
  Label label_;
  int64_t id_ = 0;
  std::deque<results::Replicate> recalled_;
  std::optional<results::Objection> recalled_fault_, fault_;
  std::vector<results::Replicate> replicates_;
  std::vector<ReplicateDigest> digests_;
  Judgement judgement_ = judge({}, 0);
  std::optional<double> close_look_ends_;
  bool had_long_replicate_ = false;
  // The warm-up is not recorded, so a resumed comparison that goes on measuring checks it again.
  bool warm_up_checked_ = false;
  int64_t found_warm_up_ = 0;
  int64_t replicates_beside_others_ = 0;  // Other processes on the GPU.
  double quickest_replicate_ = std::numeric_limits<double>::infinity();  // Seconds, with starts.
  Side current_side_ = Side::kA;  // Whose request is in flight.
  bool b_has_run_ = false;
  std::string last_spoiler_, doing_;
};

// Its interval holds both a gain and a loss, and its ends are more than a factor of 2 apart.
inline bool is_too_noisy(const Speedup& speedup) {
  return speedup.bounded() && speedup.low < 1 && speedup.high > std::max(1.0, 2 * speedup.low);
}

// As in "1.0120 [1.0090, 1.0150]", or "1.3790 (too noisy)".
std::string to_string(const Speedup& speedup);

}  // namespace abba::tuner
