#pragma once

// A seeded model of an engine on a noisy machine, whose truth the tests know.

#include <random>

#include "tuner/workers/restartable_worker.hpp"

namespace abba::simulation {

enum class Flaw { kNone, kCrash, kHang, kIllegalAccess, kNoMemory, kNan, kOutOfTolerance, kRace };

struct Variant {
  std::string name;
  double seconds = 0;  // What it adds to a run.
  std::string numerics = "exact";
  Flaw flaw = Flaw::kNone;
  std::string true_numerics;    // If set, the class whose bits it really gives.
  double isolated_seconds = 0;  // If set, what a profile shows in place of `seconds`.
  std::string idles;            // A site that it fuses away.
  std::string fingerprint = "1";
  bool skipped_by_default = false;
};

struct Site {
  std::string name;
  std::vector<Variant> variants;  // The first is the default.
};

// Time that is added when all of `plan` is in force.
struct Interaction {
  sdk::Plan plan;
  double seconds = 0;
};

struct Machine {
  double noise = 0.0005;          // The deviation of one run, as a share.
  double instance_bias = 0.0003;  // The deviation of one instance.
  double drift = 0;               // The amplitude of a sine with a period of a minute.
  double outliers = 0;            // The share of runs that take 3% to 30% longer.
  double second_instance = 0;     // How much slower an instance is if another was prepared first.
  double spoiled = 0;             // The share of runs that are throttled to half speed, and say so.
  double prepare_seconds = 0.01;
  double start_seconds = 0.1;
  double profile_seconds = 0.05;
};

inline constexpr Machine kRoughMachine{0.003, 0.003, 0.03, 0.02};

struct Engine {
  std::vector<Site> sites;
  Machine machine;
  std::vector<Interaction> interactions;
  std::map<std::string, sdk::Plan> plans;
  std::vector<sdk::Question> questions;
  sdk::Environment environment = {{"device", "simulator"}, {"driver", "1"}};
  bool verifies = true;
  bool has_reference = true;
  uint64_t seed = 1;
  std::vector<std::string> skipped_plans;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Variant, name, seconds, numerics, flaw,
                                                true_numerics, isolated_seconds, idles, fingerprint,
                                                skipped_by_default)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, name, variants)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interaction, plan, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, noise, instance_bias, drift, outliers, second_instance,
                                   spoiled, prepare_seconds, start_seconds, profile_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Engine, sites, machine, interactions, plans, questions,
                                   environment, verifies, has_reference, seed)

// A timed run, for a test to make awkward.
struct TimedRun {
  sdk::Timing& timing;
  const sdk::Cell& cell;
  const sdk::Plan &plan, &previous_plan;  // Of this run, and of its process's last.
  int64_t number = 0;                     // Within its instance, from 1.
  int64_t process = 0;                    // From 1.
};

// What outlives any one worker: the clock, the random numbers, and counts for the tests.
struct World {
  explicit World(Engine described) : engine(std::move(described)), random(engine.seed) {}

  std::unique_ptr<sdk::Worker> start_worker();
  tuner::WorkerSource source();
  tuner::Host host();  // On the simulated clock.
  double true_seconds(const sdk::Plan& plan) const;

  Engine engine;
  std::mt19937_64 random;
  double clock = 0;
  int64_t starts = 0, runs = 0, runs_after_a_profile = 0;
  size_t most_handles = 0;
  // Called at each request, with its name.
  std::function<void(std::string_view)> on_request = [](std::string_view) {};
  // Called at each timed run, with the plan in force.
  std::function<void(const sdk::Plan&)> on_run = [](const sdk::Plan&) {};
  std::function<void(const TimedRun&)> disturb = [](const TimedRun&) {};
  // In process, a crash or a hang is thrown as the fault that a real one causes.
  bool real_faults = false;
  // Every plan verifies with one hash, and only its repeatable `decode` shows a reordering.
  bool rounding_hides_bits = false;
};

}  // namespace abba::simulation
