#pragma once

#include "tuner/jobs/engines.hpp"
#include "tuner/jobs/nightly/devices.hpp"
#include "tuner/jobs/objective.hpp"

namespace abba::tuner {

// Starts a night's engines on one processor. For a plain command, a cell names its figure.
class Placement {
 public:
  // `owner` names the GPU, where its own name is a mere number.
  Placement(Processor processor, const NightRules& rules, const std::string& owner);

  // From now on, what is started for one of these figures of a command serves the others too. So
  // all calls must be for one batch and context, and their host must outlive this.
  void share_processes(Words figures) { sharing_ = std::move(figures); }

  // What to tune, with the cell as that source knows it.
  std::pair<WorkerSource, Objective> source_of(Host& host, const Engine& engine,
                                               const sdk::Cell& cell);
  // Makes them the sides of `request`, on its one cell. A command's cell that names no figure
  // stands for all of them. `plans` must tell apart the plans that the sides may be given.
  void set_sides(Host& host, const Engine& a, const Engine& b, CompareRequest& request,
                 const std::string& plans = "");
  // Runs a plain command once.
  Words figures_of(Host& host, const Engine& engine, const sdk::Cell& cell) const;

 private:
  Engine placed(Engine engine) const;
  void check_device(WorkerSource& source, const Engine& engine) const;

  Processor processor_;
  CommandOptions options_;
  Words wanted_, sharing_;  // Figures.
  std::optional<CommandWorkers> tuned_;
  std::map<std::string, CommandPair> compared_;
};

// Lets its workers know `plan` by `name`, as far as they have its variants.
void add_named_plan(WorkerSource& source, const std::string& name, const sdk::Plan& plan);

}  // namespace abba::tuner
