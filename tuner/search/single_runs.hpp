#pragma once

#include "results/store/rows/figures.hpp"
#include "tuner/measure/comparison.hpp"

namespace abba::tuner {

// The runs of one side of a comparison, as the database has them.
std::vector<results::SampleRow> recorded_runs(Target& target, int64_t comparison, Side side);
// The logarithms of a figure in them.
std::vector<double> logs_of(std::span<const results::SampleRow> runs, const std::string& figure);

// The runs of one setting of a command, one process at a time and with no other side. Each is in
// the database as soon as it ends, and a resumed tune reads them again in their order.
class SingleRuns {
 public:
  SingleRuns(Target& target, Plan plan, const std::string& variant);

  // Adds a run, or sets fault() if it fails in as many tries.
  void extend(int tries = 1);

  int64_t id() const { return id_; }
  const std::optional<results::Objection>& fault() const { return fault_; }
  std::span<const results::SampleRow> runs() const { return runs_; }
  // Of the logarithm of the speed.
  const Summary& speed() const { return speed_; }

 private:
  results::SampleRow measure();

  Target& target_;
  Plan plan_;
  int64_t id_ = 0;
  std::vector<results::SampleRow> recalled_, runs_;
  std::optional<results::Objection> recalled_fault_, fault_;
  Summary speed_;
};

}  // namespace abba::tuner
