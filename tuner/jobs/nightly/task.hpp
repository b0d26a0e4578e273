#pragma once

// The work on one cell of a night: a tune, and then tonight's plan against each older side. A task
// is plain data, so that it can run on another machine.

#include "results/store/night_log.hpp"
#include "tuner/git/build_refs.hpp"
#include "tuner/jobs/nightly/devices.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {

// An older side. It runs `named_plan`, or else `plan`, or else tonight's; the last two as far as it
// has their variants.
struct Rival {
  results::PlannedComparison comparison;
  Engine engine;
  std::string named_plan;
  sdk::Plan plan;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rival, comparison, engine, named_plan, plan)

struct Task {
  std::string night;  // Its uid.
  results::NightCell cell;
  std::string model;  // The cell's, as a worker in any folder can find it.
  Engine engine;
  std::vector<Rival> rivals;
  NightRules rules;
  sdk::Plan last_baseline;     // A Slurm task's own database has no earlier tunes.
  int64_t cells_in_night = 1;  // Their comparisons share the chance of a false alarm.

  // The other cells of the same command, which share its processes and its budget.
  std::vector<Task> other_figures;

  // Itself, and those.
  std::vector<const Task*> parts() const;
  // At the tunes and at every comparison.
  std::vector<results::RunRow> attempts(results::Database& database) const;
  // Records how its cells stand. Returns whether nothing is left to run.
  bool conclude(results::NightLog& log, const std::string& why_unfinished) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Task, night, cell, model, engine, rivals, rules, last_baseline,
                                   cells_in_night, other_figures)

// Runs the steps that `database` does not have complete, and resumes an unfinished tune. A step
// that fails is recorded as a failed run. Returns whether all are complete.
bool run_task(const Host& host, results::Database& database, const Task& task,
              const std::function<Processor()>& find_processor, double budget);

// Whether a finished task has a comparison that could not rule out a regression.
bool is_undecided(results::Database& database, const Task& task);
// Measures those comparisons anew, if `budget` gives them much longer than they had.
void settle_task(const Host& host, results::Database& database, const Task& task,
                 const std::function<Processor()>& find_processor, double budget);

}  // namespace abba::tuner
