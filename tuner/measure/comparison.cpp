#include "tuner/measure/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace abba::tuner {
namespace {

using results::Purpose;

// Short runs get more blocks, so that preparing does not take most of the time.
constexpr double kSecondsOfBlocks = 0.05;
constexpr double kMostBlocks = 8;
constexpr int64_t kLeastToDecide = 4;
constexpr int64_t kLeastToEstimate = 6;
constexpr int64_t kMostToEstimate = 20;
constexpr int64_t kMostToSharpen = 10;
// How long A runs alone, to show a fault that comes only now and then.
constexpr double kSecondsAlone = 5;
constexpr int kLeastRunsAlone = 20, kMostRunsAlone = 500;
// After a run, libgomp's threads spin 300,000 times before they sleep, which takes some
// milliseconds.
constexpr double kSecondsOfRest = 0.025;

// One worker had to end the other in the middle of a replicate.
struct CrowdedOut : std::exception {};

Side other(Side side) { return side == Side::kA ? Side::kB : Side::kA; }
size_t index(Side side) { return side == Side::kA ? 0 : 1; }

bool on_cpu(const RestartableWorker& worker) {
  const sdk::Environment& environment = worker.description().environment;
  const auto backend = environment.find("backend");
  return backend != environment.end() && backend->second == "cpu";
}

// Whether threads that one worker leaves spinning would take cores from the other's run.
bool share_cores(const RestartableWorker& a, const RestartableWorker& b) {
  return &a != &b && a.why_turns().empty() && on_cpu(a) && on_cpu(b);
}

}  // namespace

// A replicate so far.
struct Comparison::Tally {
  int64_t id = 0;
  int blocks = 0, clean = 0;
  double started = 0;  // Moved on by the time that processes take to start.
  std::array<std::vector<double>, 2> seconds;
  sdk::Timing last_b;
};

Comparison::Comparison(Arm a, Arm b, const Label& label)
    : a_(std::move(a)), b_(std::move(b)), label_(label) {
  const results::ComparisonHistory history = log().open_comparison(
      {label.purpose, label.title, label.site, a_.name, b_.name, a_.target.log.plan_id(a_.plan),
       b_.target.log.plan_id(b_.plan), label.threshold});
  id_ = history.id;
  recalled_.assign(history.replicates.begin(), history.replicates.end());
  recalled_fault_ = history.fault;
}

sdk::Timing Comparison::run(Instances& instances, Side side) {
  current_side_ = side;
  RestartableWorker::Instance& instance = instances[index(side)].value();
  if (!instance.alive()) throw CrowdedOut();
  // Before every run, and not only at a change of sides, so that all runs start alike.
  if (share_cores(a_.target.worker, b_.target.worker))
    a_.target.worker.host().sleep(kSecondsOfRest);
  sdk::Timing timing = instance.run();
  b_has_run_ = b_has_run_ || side == Side::kB;
  return timing;
}

// Always even, so that mirrored blocks balance.
int Comparison::blocks_for(double run_seconds) const {
  const bool final_figure = label_.purpose == Purpose::kConfirmation ||
                            label_.purpose == Purpose::kCompare ||
                            label_.purpose == Purpose::kCalibration;
  const double to_fill = 2 * std::round(kSecondsOfBlocks / (8 * run_seconds));
  return static_cast<int>(std::clamp(to_fill, final_figure ? 4.0 : 2.0, kMostBlocks));
}

void Comparison::add_block(const Block& block, Tally& tally) {
  std::string spoiled;
  for (const auto& [side, timing] : block) {
    if (!timing.spoiled.empty()) spoiled = last_spoiler_ = timing.spoiled;
  }
  log().add_block(tally.id, tally.blocks++, block, spoiled);
  if (!spoiled.empty()) return;
  ++tally.clean;
  for (const auto& [side, timing] : block) {
    tally.seconds[index(side)].push_back(timing.seconds);
    if (side == Side::kB) tally.last_b = timing;
  }
}

bool Comparison::measure_side_by_side(const Order& order, Tally& tally) {
  RestartableWorker &first = arm(order[0]).target.worker, &second = arm(order[1]).target.worker;
  if (&first != &second) RestartableWorker::restart(first, second);
  if (!first.why_turns().empty()) throw CrowdedOut();
  first.ensure_started();

  tally.started = first.host().now();
  Instances instances;
  for (const Side side : order) {
    current_side_ = side;
    instances[index(side)].emplace(arm(side).target.worker, arm(side).plan);
  }
  int wanted = 2;  // A block and its mirror.
  if (!first.runs_afresh() || !second.runs_afresh()) {
    double warm_up_seconds = 0;
    for (const Side side : order) warm_up_seconds += run(instances, side).seconds;
    wanted = blocks_for(warm_up_seconds / 2);
  }
  tally.id = log().begin_replicate(id_);
  while (tally.clean < wanted && tally.blocks < 2 * wanted) {
    const Side outer = order[tally.clean % 2];
    Block block{{{outer}, {other(outer)}, {other(outer)}, {outer}}};
    for (auto& [side, timing] : block) timing = run(instances, side);
    add_block(block, tally);
  }
  return tally.clean == wanted;
}

// A start costs far more than a run, so each of the four turns does its part of every block.
bool Comparison::measure_in_turns(const Order& order, Tally& tally) {
  const std::array turns{order[0], order[1], order[1], order[0]};
  Host& host = a_.target.worker.host();
  tally.started = host.now();
  tally.id = log().begin_replicate(id_);
  std::vector<Block> blocks;
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    const Side side = current_side_ = turns[turn];
    RestartableWorker& worker = arm(side).target.worker;
    const double before = host.now();
    worker.stop();
    worker.ensure_started();
    tally.started += host.now() - before;

    Instances instances;
    instances[index(side)].emplace(worker, arm(side).plan);
    const double warm_up_seconds = run(instances, side).seconds;
    if (turn == 0) blocks.resize(blocks_for(warm_up_seconds));
    for (Block& block : blocks) block[turn] = {side, run(instances, side)};
  }
  for (const Block& block : blocks) add_block(block, tally);
  return 2 * tally.clean >= tally.blocks;
}

// Returns false if too many blocks were spoiled for the replicate to count.
bool Comparison::try_replicate() {
  const Side first = replicates_.size() % 2 == 0 ? Side::kA : Side::kB;
  const Order order{first, other(first)};
  const bool in_turns = !a_.target.worker.why_turns().empty();
  Tally tally;
  if (!(in_turns ? measure_in_turns(order, tally) : measure_side_by_side(order, tally))) {
    return false;
  }
  const auto& [of_a, of_b] = tally.seconds;
  for (size_t i = 0; i < of_a.size(); ++i) pair_ratios_.push_back(std::log(of_a[i] / of_b[i]));
  accept({paired_log_speedup(of_a, of_b), median(of_a), median(of_b), tally.last_b.tokens,
          tally.last_b.bytes, a_.target.worker.host().now() - tally.started});
  log().end_replicate(tally.id, replicates_.back(), id_, result());
  return true;
}

void Comparison::accept(const results::Replicate& replicate) {
  replicates_.push_back(replicate);
  log_speedups_.push_back(replicate.log_speedup);
}

void Comparison::try_a_alone(bool at_length) {
  if (&a_.target.worker != &b_.target.worker) b_.target.worker.stop();
  try {
    RestartableWorker::Instance instance(a_.target.worker, a_.plan);
    double seconds = instance.run().seconds;
    for (int runs = 1; at_length && runs < kMostRunsAlone; ++runs) {
      if (runs >= kLeastRunsAlone && seconds >= kSecondsAlone) break;
      seconds += instance.run().seconds;
    }
  } catch (const Fault& fault) {
    log().add_fault(id_, Side::kA, fault.objection());
    throw;
  }
}

void Comparison::blame_b(const results::Objection& objection) {
  fault_ = objection;
  log().set_fault(id_, objection);
}

void Comparison::extend() {
  if (!recalled_.empty()) {
    accept(recalled_.front());
    return recalled_.pop_front();
  }
  if (recalled_fault_) fault_ = recalled_fault_;
  Host& host = a_.target.worker.host();
  const double started = host.now();
  std::vector<int64_t> faults_of_a;
  while (!fault_) {
    try {
      if (try_replicate()) return;
    } catch (const CrowdedOut&) {
      continue;
    } catch (const Fault& fault) {
      const int64_t recorded = log().add_fault(id_, current_side_, fault.objection());
      if (current_side_ == Side::kA) {
        // A's request can fail through B's doing: B may have taken its memory, or written over it.
        // So A gets a second chance, and is then tried alone.
        faults_of_a.push_back(recorded);
        if (faults_of_a.size() == 1) continue;
        try_a_alone(fault.poisons_worker() && !a_.target.worker.runs_afresh());
        for (const int64_t id : faults_of_a) log().excuse_fault(id);
      } else if (b_has_run_ && fault.poisons_worker() && &a_.target == &b_.target) {
        // B faults only now and then, perhaps in a variant that it shares with A.
        try_a_alone(/*at_length=*/!a_.target.worker.runs_afresh());
      }
      return blame_b(fault.objection());
    }
    if (host.now() - started > a_.target.patience) {
      throw std::runtime_error(fmt::format("could not measure: blocks were spoiled for {:g} s ({})",
                                           a_.target.patience, last_spoiler_));
    }
  }
}

void Comparison::decide(int64_t most, const Deadline& deadline) {
  const auto open = [&] {
    const int64_t count = std::ssize(replicates_);
    return count < kLeastToDecide || (count < most && result().verdict == Status::kInconclusive);
  };
  while (!fault_ && open() && !deadline.passed()) extend();
}

void Comparison::estimate(const Deadline& deadline) {
  decide(kLeastToEstimate, deadline);
  const auto in_reach = [&] {
    return verdict_in_reach(summary(), kMostToEstimate, label_.threshold);
  };
  for (int64_t most = kLeastToEstimate + 1; most <= kMostToEstimate && in_reach(); ++most) {
    decide(most, deadline);
  }
  if (in_reach()) sharpen(deadline);
}

void Comparison::sharpen(const Deadline& deadline) {
  const auto wide = [&] {
    const auto [count, mean, deviation] = summary();
    const double wanted = std::max(label_.threshold, std::abs(mean) / 20);
    return count < kMostToSharpen && half_width(count, deviation) > wanted;
  };
  while (!fault_ && wide() && !deadline.passed()) extend();
}

results::ComparisonResult Comparison::result() const {
  const Speedup speedup = speedup_of(summary());
  results::ComparisonResult result{std::ssize(replicates_), verdict_of(speedup, label_.threshold),
                                   speedup};
  if (replicates_.empty()) return result;
  std::vector<double> of_a, of_b;
  for (const results::Replicate& replicate : replicates_) {
    of_a.push_back(replicate.seconds_a);
    of_b.push_back(replicate.seconds_b);
    result.measuring_seconds += replicate.measuring_seconds;
  }
  result.seconds_a = median(of_a);
  result.seconds_b = median(of_b);
  return result;
}

std::string to_string(const Speedup& speedup) {
  if (!speedup.bounded()) return fmt::format("{:.4f}", speedup.estimate);
  return fmt::format("{:.4f} [{:.4f}, {:.4f}]", speedup.estimate, speedup.low, speedup.high);
}

}  // namespace abba::tuner
