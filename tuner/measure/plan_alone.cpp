#include "tuner/measure/plan_alone.hpp"

#include <fmt/format.h>

namespace abba::tuner {
namespace {

constexpr size_t kReplicatesAlone = 4;

// Nothing if it was spoiled, and then `spoiler` says by what.
std::optional<results::Replicate> replicate_alone(Target& target, const Plan& plan,
                                                  int64_t comparison, std::string& spoiler) {
  const Host& host = target.worker.host();
  results::RunLog& log = target.log.run();
  const double started = host.now();
  // A command has no instance to warm up, and each of its runs is a process.
  const bool afresh = target.worker.runs_afresh();
  RestartableWorker::Instance instance(target.worker, plan);
  for (int64_t left = afresh ? 0 : target.sampling.warm_up.value_or(1); left > 0; --left) {
    instance.run();
  }
  const int64_t id = log.begin_replicate(comparison);
  std::vector<results::Sample> block(afresh ? 1 : 4, {Side::kB});
  std::vector<double> seconds;
  for (int number = 0; number < (afresh ? 1 : 2); ++number) {
    std::string spoiled;
    for (auto& [side, timing] : block) {
      timing = instance.run();
      if (!timing.spoiled.empty()) spoiled = spoiler = timing.spoiled;
    }
    log.add_block(id, number, block, spoiled);
    if (!spoiled.empty()) continue;
    for (const auto& [side, timing] : block) seconds.push_back(timing.seconds);
  }
  if (seconds.empty()) return std::nullopt;
  const results::Replicate replicate{.seconds_b = median(seconds),
                                     .tokens_b = block.back().timing.tokens,
                                     .bytes_b = block.back().timing.bytes,
                                     .measuring_seconds = host.now() - started,
                                     .flop_count_b = block.back().timing.flop_count};
  log.end_replicate_alone(id, replicate);
  return replicate;
}

}  // namespace

TimedAlone time_alone(Target& target, const Plan& plan, const Deadline& deadline) {
  results::RunLog& log = target.log.run();
  const int64_t plan_id = target.log.plan_id(plan);
  TimedAlone timed{log.open_comparison({results::Purpose::kSingleRuns, "", "", "no other plan",
                                        "chosen", plan_id, plan_id})
                       .id};
  std::vector<double> seconds;
  std::string spoiler;
  bool has_faulted = false;
  double last_sound = deadline.host.now();
  while (seconds.empty() || (seconds.size() < kReplicatesAlone && !deadline.passed())) {
    try {
      if (const auto replicate = replicate_alone(target, plan, timed.id, spoiler)) {
        seconds.push_back(replicate->seconds_b);
        timed.tokens = replicate->tokens_b;
        timed.bytes = replicate->bytes_b;
        timed.flop_count = replicate->flop_count_b;
        last_sound = deadline.host.now();
      } else if (deadline.host.now() - last_sound > target.patience) {
        throw std::runtime_error(fmt::format(
            "could not measure: blocks were spoiled for {:g} s ({})", target.patience, spoiler));
      }
    } catch (const Fault& fault) {
      log.add_fault(timed.id, Side::kB, fault.objection());
      if (!std::exchange(has_faulted, true)) continue;
      throw Fault(fault.objection().status,
                  fmt::format("could not measure the chosen plan: {}", fault.what()));
    }
  }
  timed.seconds = median(seconds);
  log.set_seconds_alone(timed.id, timed.seconds);
  return timed;
}

}  // namespace abba::tuner
