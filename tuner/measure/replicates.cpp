// How a comparison times one replicate. comparison.cpp decides how many it takes.

#include <algorithm>
#include <cmath>

#include "tuner/measure/comparison.hpp"

namespace abba::tuner {
namespace {

// Short runs get more blocks, so that preparing does not take most of the time.
constexpr double kSecondsOfBlocks = 0.05;
constexpr double kMostBlocks = 8;
constexpr double kSecondsOfALongReplicate = 5;
// Replicates stay long while total time and the typical run differ by this much.
constexpr double kDoubtfulExcess = 0.01;
constexpr int64_t kMostWarmUpFound = 200;
// A lone worker that starts as quickly as this is replaced for each replicate of a final figure.
constexpr double kSecondsOfACheapStart = 0.25;
// After a run, libgomp's threads spin 300,000 times before they sleep, which takes some
// milliseconds.
constexpr double kSecondsOfRest = 0.025;

// One worker had to end the other in the middle of a replicate.
struct CrowdedOut : std::exception {};

Side other(Side side) { return side == Side::kA ? Side::kB : Side::kA; }

std::string environment_value(const RestartableWorker& worker, const char* key) {
  const sdk::Environment& environment = worker.description().environment;
  const auto found = environment.find(key);
  return found == environment.end() ? "" : found->second;
}

bool side_by_side(const RestartableWorker& a, const RestartableWorker& b) {
  return &a != &b && a.why_turns().empty();
}

// Whether threads that one worker leaves spinning would take cores from the other's run.
bool share_cores(const RestartableWorker& a, const RestartableWorker& b) {
  return side_by_side(a, b) && environment_value(a, "backend") == "cpu" &&
         environment_value(b, "backend") == "cpu";
}

// Whether the worker saw a process on its GPU that is neither itself nor the other side.
bool saw_a_stranger(const sdk::Timing& timing, const RestartableWorker& a,
                    const RestartableWorker& b) {
  const auto others = std::ranges::find(timing.metrics, "other_processes", &sdk::Metric::name);
  if (others == timing.metrics.end()) return false;
  const bool together =
      side_by_side(a, b) && environment_value(a, "device_id") == environment_value(b, "device_id");
  return others->value > (together ? 1 : 0);
}

}  // namespace

// A replicate so far.
struct Comparison::Tally {
  double seconds_to_fill = 0;  // Above 0 for a long replicate.
  int64_t id = 0;
  int blocks = 0, clean = 0;
  double started = 0;  // Moved on by the time that processes take to start.
  std::vector<results::Sample> samples;
  sdk::Timing last_b;
  bool beside_others = false;
};

sdk::Timing Comparison::run(Instances& instances, Side side) {
  current_side_ = side;
  RestartableWorker::Instance& instance = instances[index_of(side)].value();
  if (!instance.alive()) throw CrowdedOut();
  // Before every run, and not only at a change of sides, so that all runs start alike.
  if (share_cores(a_.target.worker, b_.target.worker))
    a_.target.worker.host().sleep(kSecondsOfRest);
  sdk::Timing timing = instance.run();
  b_has_run_ = b_has_run_ || side == Side::kB;
  return timing;
}

// A command has no instance to warm up, only the machine's caches, and those once.
int64_t Comparison::warm_up_runs() const {
  if (runs_afresh()) return replicates_.empty() ? rules().warm_up.value_or(0) : 0;
  return std::max(rules().warm_up.value_or(1), found_warm_up_);
}

// Always even, so that mirrored blocks balance.
int Comparison::blocks_for(double run_seconds) const {
  if (runs_afresh()) return 2;
  const double to_fill = 2 * std::round(kSecondsOfBlocks / (8 * run_seconds));
  return static_cast<int>(std::clamp(to_fill, is_final_figure() ? 4.0 : 2.0, kMostBlocks));
}

// Only a long replicate shows a warm-up, or a stall in every 20th run of an instance.
double Comparison::seconds_for_long_replicate() const {
  if (!close_look_ends_ || runs_afresh()) return 0;
  const double excess = std::abs(judgement_.total - judgement_.typical);
  const bool wanted = !warm_up_checked_ || judgement_.by_total ||
                      excess > std::max(label_.threshold, kDoubtfulExcess) ||
                      (label_.purpose == results::Purpose::kCompare && runs() < kEnoughRuns);
  const double share_of_the_rest = (*close_look_ends_ - a_.target.worker.host().now()) / 8;
  return wanted ? std::min(kSecondsOfALongReplicate, share_of_the_rest) : 0;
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
    tally.samples.push_back({side, {timing.seconds}});
    if (side == Side::kB) tally.last_b = timing;
  }
  tally.beside_others = std::ranges::any_of(block, [&](const results::Sample& sample) {
    return saw_a_stranger(sample.timing, a_.target.worker, b_.target.worker);
  });
}

void Comparison::start_workers(const Order& order) {
  RestartableWorker &first = arm(order[0]).target.worker, &second = arm(order[1]).target.worker;
  if (&first != &second) {
    RestartableWorker::restart(first, second);
  } else if (close_look_ends_ && is_final_figure() && !replicates_.empty() &&
             first.start_up_seconds() <= kSecondsOfACheapStart) {
    first.stop();
  }
  if (!first.why_turns().empty()) throw CrowdedOut();
  first.ensure_started();
}

bool Comparison::measure_side_by_side(const Order& order, Tally& tally) {
  start_workers(order);
  const Host& host = a_.target.worker.host();
  tally.started = host.now();
  Instances instances;
  for (const Side side : order) {
    current_side_ = side;
    instances[index_of(side)].emplace(arm(side).target.worker, arm(side).plan);
  }
  for (int64_t left = warm_up_runs(); left > 0; --left) {
    for (const Side side : order) run(instances, side);
  }

  tally.id = log().begin_replicate(id_);
  const double filled_at = host.now() + tally.seconds_to_fill;
  int wanted = 2;  // A block and its mirror.
  while (tally.clean < wanted && tally.blocks < 2 * wanted) {
    const Side outer = order[tally.clean % 2];
    Block block{{{outer}, {other(outer)}, {other(outer)}, {outer}}};
    for (auto& [side, timing] : block) timing = run(instances, side);
    if (tally.blocks == 0)
      wanted = blocks_for((block[0].timing.seconds + block[1].timing.seconds) / 2);
    add_block(block, tally);
    const bool goes_on = wanted < kBlocksInALongReplicate && host.now() < filled_at;
    if (tally.clean == wanted && goes_on) wanted += 2;
  }
  return tally.clean == wanted;
}

// A start costs far more than a run, so each of the four turns does its part of every block.
bool Comparison::measure_in_turns(const Order& order, Tally& tally) {
  const std::array turns{order[0], order[1], order[1], order[0]};
  Host& host = a_.target.worker.host();
  tally.started = host.now();
  tally.id = log().begin_replicate(id_);
  std::vector<Block> blocks(1);
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    const Side side = current_side_ = turns[turn];
    RestartableWorker& worker = arm(side).target.worker;
    const double before = host.now();
    worker.stop();
    worker.ensure_started();
    tally.started += host.now() - before;

    Instances instances;
    instances[index_of(side)].emplace(worker, arm(side).plan);
    for (int64_t left = warm_up_runs(); left > 0; --left) run(instances, side);
    blocks[0][turn] = {side, run(instances, side)};
    if (turn == 0) {
      const double seconds = blocks[0][0].timing.seconds;
      const double to_fill =
          std::clamp<double>(tally.seconds_to_fill / (4 * seconds), 0, kBlocksInALongReplicate);
      blocks.resize(std::max(blocks_for(seconds), static_cast<int>(to_fill)));
    }
    for (Block& block : std::span(blocks).subspan(1)) block[turn] = {side, run(instances, side)};
  }
  for (const Block& block : blocks) add_block(block, tally);
  return 2 * tally.clean >= tally.blocks;
}

// If so, all that was measured with less is discarded.
bool Comparison::needs_more_warm_up(const Tally& tally) {
  if (!close_look_ends_ || warm_up_checked_) return false;
  const int64_t unsettled = runs_before_settling(tally.samples, label_.threshold);
  if (unsettled == 0 || warm_up_runs() >= kMostWarmUpFound) {
    had_long_replicate_ = warm_up_checked_ = true;
    return false;
  }
  found_warm_up_ = warm_up_runs() + unsettled + unsettled / 2;
  log().discard_replicates(id_);
  replicates_.clear();
  digests_.clear();
  judgement_ = judge({}, label_.threshold);
  replicates_beside_others_ = 0;
  quickest_replicate_ = std::numeric_limits<double>::infinity();
  return true;
}

// Returns false if too many blocks were spoiled for the replicate to count.
bool Comparison::try_replicate() {
  const Host& host = a_.target.worker.host();
  while (true) {
    const double started = host.now();
    const Side first = replicates_.size() % 2 == 0 ? Side::kA : Side::kB;
    const Order order{first, other(first)};
    const bool in_turns = !a_.target.worker.why_turns().empty();
    Tally tally{.seconds_to_fill = seconds_for_long_replicate()};
    try {
      if (!(in_turns ? measure_in_turns(order, tally) : measure_side_by_side(order, tally))) {
        return false;
      }
    } catch (const CrowdedOut&) {
      continue;
    }
    if (needs_more_warm_up(tally)) continue;

    if (tally.beside_others) ++replicates_beside_others_;
    const auto [of_a, of_b] = seconds_by_side(tally.samples);
    accept({paired_log_speedup(of_a, of_b), median(of_a), median(of_b), tally.last_b.tokens,
            tally.last_b.bytes, host.now() - tally.started, std::move(tally.samples),
            tally.last_b.flop_count},
           host.now() - started);
    log().end_replicate(tally.id, replicates_.back(), id_, result());
    return true;
  }
}

}  // namespace abba::tuner
