#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tuner/jobs/compare_one_cell.hpp"
#include "tuner/jobs/job.hpp"

namespace abba::tuner {
namespace {

results::Calibration calibration_from(std::span<const results::Replicate> replicates) {
  std::vector<double> log_speedups, pair_differences, seconds;
  for (const results::Replicate& replicate : replicates) {
    log_speedups.push_back(replicate.log_speedup);
    seconds.push_back(replicate.measuring_seconds);
    const auto [of_a, of_b] = seconds_by_side(replicate.samples);
    for (size_t i = 0; i < of_a.size(); ++i)
      pair_differences.push_back(std::abs(std::log(of_a[i] / of_b[i])));
  }
  // The median of |x| is 0.6745 deviations of a normal x, and a pair holds the noise of two runs.
  constexpr double kMedianDeviation = 0.6745;
  results::Calibration calibration{
      median(std::move(pair_differences)) / kMedianDeviation / std::numbers::sqrt2,
      summarize(log_speedups).deviation, median(std::move(seconds))};
  for (const double change : {0.0025, 0.005, 0.01}) {
    const int64_t count = replicates_to_resolve(change, calibration.replicate_noise);
    calibration.resolutions.push_back(
        {change, count, static_cast<double>(count) * calibration.replicate_seconds});
  }
  return calibration;
}

}  // namespace

results::RunReport calibrate(Host& host, results::Database& database,
                             const CalibrateRequest& request) {
  RestartableWorker worker(host, request.worker, request.cell);
  const double started = host.now() - host.worker_seconds;
  const Plan plan = runnable_plan(worker, request.plan);

  results::RunLog log(database, results::RunKind::kCalibrate, request.settings);
  record_run(host, log, started, [&] {
    results::CellLog cell(log, worker.name(), request.cell, worker.description());
    Target target{worker, cell, request.rules.patience, request.rules.sampling};
    const Deadline deadline =
        request.rules.budget ? Deadline{host, started + *request.rules.budget} : Deadline{host};
    const Arm arm{target, plan, request.plan};
    const ProgressPart whole(host, 0, 1, request.rules.budget);
    std::vector<results::Replicate> replicates;
    for (int64_t done = 0; done < request.comparisons && (done == 0 || !deadline.passed());
         ++done) {
      Comparison comparison(arm, arm, {results::Purpose::kCalibration, request.rules.threshold});
      const ProgressPart part = ProgressPart::nth(host, done, request.comparisons);
      comparison.report_progress_as("a plan against itself");
      if (done == 0) comparison.decide(0, {host});  // Even past the budget: noise needs replicates.
      comparison.look_closely(deadline);
      comparison.decide(kMostReplicates, deadline);
      if (const auto& fault = comparison.fault()) throw Fault(fault->status, fault->why);
      const results::ComparisonResult result = comparison.result();
      host.say(fmt::format("A/A {} of {}: {}, {}", done + 1, request.comparisons,
                           results::name_of(result.verdict), to_string(result.speedup)));
      std::ranges::copy(comparison.replicates(), std::back_inserter(replicates));
    }
    cell.put_calibration(calibration_from(replicates));
  });
  return results::read_run(database, log.id());
}

}  // namespace abba::tuner
