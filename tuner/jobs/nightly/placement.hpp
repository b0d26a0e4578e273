#pragma once

#include "tuner/jobs/engines.hpp"
#include "tuner/jobs/nightly/devices.hpp"

namespace abba::tuner {

// Starts a night's engines on one processor. For a plain command, a cell names its figure.
class Placement {
 public:
  // `owner` names the GPU, where its own name is a mere number.
  Placement(Processor processor, const NightRules& rules, const std::string& owner);

  // With the cell as that source knows it.
  std::pair<WorkerSource, sdk::Cell> source_of(Host& host, const Engine& engine,
                                               const sdk::Cell& cell) const;
  // Makes them the sides of `request`, on its one cell.
  void set_sides(Host& host, const Engine& a, const Engine& b, CompareRequest& request) const;
  // Runs a plain command once.
  Words figures_of(Host& host, const Engine& engine, const sdk::Cell& cell) const;

 private:
  Engine placed(Engine engine) const;
  void check_device(WorkerSource& source, const Engine& engine) const;

  Processor processor_;
  CommandOptions options_;
};

// Lets its workers know `plan` by `name`, as far as they have its variants.
void add_named_plan(WorkerSource& source, const std::string& name, const sdk::Plan& plan);

}  // namespace abba::tuner
