#pragma once

// One site whose variants are `old` and `new`, on machines that a test makes awkward.

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>

#include "tests/lab/support.hpp"
#include "tuner/jobs/compare.hpp"

namespace abba::simulation {

using results::NoteKind;
using results::Status;
using tuner::Gate;
using Disturbance = std::function<void(const TimedRun&, World&)>;

// The manual's figures are for the full counts, which take too long for every build.
inline int trials(int quick, int full) { return std::getenv("ABBA_FULL_RATES") ? full : quick; }

inline bool is_new(const sdk::Plan& plan) {
  return plan.contains("site") && plan.at("site") == "new";
}
inline bool chance(World& world, double share) {
  return std::bernoulli_distribution(share)(world.random);
}

struct TwoVariants : Lab {
  TwoVariants(double time_of_new, const Disturbance& disturbance = {},
              Machine machine = {.noise = 0.003}, uint64_t seed = 1)
      : Lab({.sites = {{"site", {{"old", 8 * kMs}, {"new", 8 * kMs * time_of_new}}}},
             .machine = machine,
             .plans = {{"new", {{"site", "new"}}}},
             .seed = seed}) {
    if (disturbance) world.disturb = [=, this](const TimedRun& run) { disturbance(run, world); };
  }

  tuner::CompareOutcome compare(tuner::CompareRequest request = {}) {
    request.worker_a = world.source();
    request.plan_b = "new";
    tuner::Host host = world.host();
    return tuner::compare(host, database, request);
  }
  bool tune_chooses_new() { return tune({.fresh = true})["plan"]["site"] == "new"; }
};

inline const std::vector<results::ComparedCellRow>& cells_of(const tuner::CompareOutcome& outcome) {
  return std::get<results::CompareReport>(outcome.report.details).cells;
}

inline Disturbance random_stalls(double share, double factor) {
  return [=](const TimedRun& run, World& world) {
    if (is_new(run.plan) && chance(world, share)) run.timing.seconds *= factor;
  };
}

inline Disturbance regular_stalls(int64_t period, double factor) {
  return [=](const TimedRun& run, World&) {
    if (is_new(run.plan) && run.number % period == 0) run.timing.seconds *= factor;
  };
}

inline Disturbance ticks_of(double tick) {
  return [=](const TimedRun& run, World&) {
    run.timing.seconds = tick * std::round(run.timing.seconds / tick);
  };
}

inline Disturbance slows_the_next_run(double factor) {
  return [=](const TimedRun& run, World&) {
    if (is_new(run.previous_plan)) run.timing.seconds *= factor;
  };
}

inline Disturbance slow_processes(double share, double factor) {
  return [=, process = int64_t{0}, slow = false](const TimedRun& run, World& world) mutable {
    if (std::exchange(process, run.process) != run.process) slow = chance(world, share);
    if (slow && is_new(run.plan)) run.timing.seconds *= factor;
  };
}

inline Disturbance slow_first_runs(int64_t count, double factor) {
  return [=](const TimedRun& run, World&) {
    if (is_new(run.plan) && run.number <= count) run.timing.seconds *= factor;
  };
}

}  // namespace abba::simulation
