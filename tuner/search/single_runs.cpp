#include "tuner/search/single_runs.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "results/store/command_tunes.hpp"

namespace abba::tuner {

std::vector<results::SampleRow> recorded_runs(Target& target, int64_t comparison, Side side) {
  results::PairedFigure figure;
  figure.comparison = comparison;
  figure.arm = side == Side::kA ? "a" : "b";
  return results::unspoiled_samples(target.log.run().database(), figure);
}

std::vector<double> logs_of(std::span<const results::SampleRow> runs, const std::string& figure) {
  const std::string metric = std::string(results::kFigureMetric) + figure;
  std::vector<double> logs(runs.size());
  std::ranges::transform(runs, logs.begin(), [&](const results::SampleRow& run) {
    return std::log(run.metrics.at(metric));
  });
  return logs;
}

SingleRuns::SingleRuns(Target& target, Plan plan, const std::string& variant)
    : target_(target), plan_(std::move(plan)) {
  const int64_t plan_id = target.log.plan_id(plan_);
  const std::string line = target.worker.command()->command_line(target.worker.cell(), variant);
  const results::ComparisonHistory history =
      target.log.run().open_comparison({results::Purpose::kSingleRuns, line, plan_.begin()->first,
                                        "no other setting", variant, plan_id, plan_id});
  id_ = history.id;
  recalled_ = recorded_runs(target, id_, Side::kB);
  recalled_fault_ = history.fault;
}

results::SampleRow SingleRuns::measure() {
  const std::array samples{
      results::Sample{Side::kB, RestartableWorker::Instance(target_.worker, plan_).run()}};
  results::RunLog& log = target_.log.run();
  log.add_block(log.begin_replicate(id_), 0, samples, "");
  results::SampleRow run{samples[0].timing.seconds};
  for (const sdk::Metric& metric : samples[0].timing.metrics)
    run.metrics[metric.name] = metric.value;
  return run;
}

void SingleRuns::extend(int tries) {
  if (runs_.size() < recalled_.size()) {
    runs_.push_back(recalled_[runs_.size()]);
  } else if (recalled_fault_) {
    fault_ = recalled_fault_;
  } else {
    try {
      runs_.push_back(measure());
    } catch (const Fault& fault) {
      target_.log.run().add_fault(id_, Side::kB, fault.objection());
      if (tries > 1) return extend(tries - 1);
      fault_ = fault.objection();
      target_.log.run().set_fault(id_, fault.objection());
    }
  }
  std::vector<double> speeds(runs_.size());
  std::ranges::transform(runs_, speeds.begin(),
                         [](const results::SampleRow& run) { return -std::log(run.seconds); });
  speed_ = summarize(speeds);
}

}  // namespace abba::tuner
