#include "tuner/jobs/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tuner/jobs/compare_one_cell.hpp"
#include "tuner/jobs/job.hpp"

namespace abba::tuner {
namespace {

using results::Purpose;

Deadline deadline_of(Host& host, double started, const MeasuringRules& rules) {
  return rules.budget ? Deadline{host, started + *rules.budget} : Deadline{host};
}

// What is left of the budget goes equally to the cells that are left.
Deadline share_of(const Deadline& whole, double cell_started, size_t cells_left) {
  return {whole.host, cell_started + (whole.at - cell_started) / static_cast<double>(cells_left)};
}

GateOutcome gate_of(const std::optional<results::Objection>& objection) {
  if (!objection) return {};
  const bool failed = objection->status == Status::kSlower || objection->status == Status::kWrong ||
                      objection->status == Status::kChangesBits;
  return {failed ? Gate::kFailed : Gate::kUndecided, objection->why};
}

results::Calibration calibration_from(const std::vector<double>& log_speedups,
                                      std::vector<double> pair_ratios, double measuring_seconds) {
  // The median of |x| is 0.6745 deviations of a normal x, and a pair holds the noise of two runs.
  constexpr double kMedianDeviation = 0.6745;
  for (double& ratio : pair_ratios) ratio = std::abs(ratio);
  results::Calibration calibration{
      median(std::move(pair_ratios)) / kMedianDeviation / std::numbers::sqrt2,
      summarize(log_speedups).deviation,
      measuring_seconds / static_cast<double>(log_speedups.size())};
  for (const double change : {0.0025, 0.005, 0.01}) {
    const int64_t replicates = replicates_to_resolve(change, calibration.replicate_noise);
    calibration.resolutions.push_back(
        {change, replicates, static_cast<double>(replicates) * calibration.replicate_seconds});
  }
  return calibration;
}

}  // namespace

CompareOutcome compare(Host& host, results::Database& database, const CompareRequest& request) {
  const std::vector cells = request.cells.empty() ? std::vector{request.cell} : request.cells;
  std::optional<ComparedCell> current;
  std::vector<std::exception_ptr> errors;
  // Returns why `work` failed, which ends only its own cell.
  const auto attempt = [&](const std::function<void()>& work) -> std::optional<std::string> {
    try {
      work();
      return std::nullopt;
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      errors.push_back(std::current_exception());
      if (errors.size() == cells.size()) std::rethrow_exception(errors.front());
      return error.what();
    }
  };

  // Before the clock starts, since it may wait for the GPU.
  auto failure = attempt([&] { current.emplace(host, request, cells.front()); });
  const double started = host.now() - host.worker_seconds;
  const Deadline deadline = deadline_of(host, started, request.rules);
  results::RunLog log(database, results::RunKind::kCompare, request.settings);
  std::vector<results::CellVerdict> verdicts;
  std::vector<results::SkippedCell> skipped;
  record_run(host, log, started, [&] {
    for (size_t i = 0; i < cells.size(); ++i) {
      const Deadline share = share_of(deadline, i == 0 ? started : host.now(), cells.size() - i);
      if (i > 0) {
        failure = deadline.passed() ? "the budget was spent"
                                    : attempt([&] { current.emplace(host, request, cells[i]); });
      }
      if (!failure) failure = attempt([&] { current->judge(log, share); });
      if (const auto verdict = current ? current->verdict() : std::nullopt) {
        verdicts.push_back(*verdict);
      }
      current.reset();
      if (!failure) continue;
      host.say(fmt::format("skipped {}: {}", results::cell_in_words(cells[i]), *failure));
      skipped.push_back({cells[i], *failure});
      results::add_skipped_cell(log, skipped.back());
      if (skipped.size() == cells.size()) std::rethrow_exception(errors.front());
    }
  });
  return {gate_of(results::worst_objection(verdicts, skipped)),
          results::read_run(database, log.id())};
}

results::RunReport calibrate(Host& host, results::Database& database,
                             const CalibrateRequest& request) {
  RestartableWorker worker(host, request.worker, request.cell);
  const double started = host.now() - host.worker_seconds;
  const Plan plan = runnable_plan(worker, request.plan);

  results::RunLog log(database, results::RunKind::kCalibrate, request.settings);
  record_run(host, log, started, [&] {
    results::CellLog cell(log, worker.name(), request.cell, worker.description());
    Target target{worker, cell, request.rules.patience};
    const Deadline deadline = deadline_of(host, started, request.rules);
    const Arm arm{target, plan, request.plan};
    std::vector<double> log_speedups, pair_ratios;
    double measuring_seconds = 0;
    for (int64_t done = 0; done < request.comparisons && (done == 0 || !deadline.passed());
         ++done) {
      Comparison comparison(arm, arm, {Purpose::kCalibration, request.rules.threshold});
      if (done == 0) comparison.decide(0, {host});  // Even past the budget: noise needs replicates.
      comparison.decide(kMostReplicates, deadline);
      if (const auto& fault = comparison.fault()) throw Fault(fault->status, fault->why);
      const results::ComparisonResult result = comparison.result();
      host.say(fmt::format("A/A {} of {}: {}, {}", done + 1, request.comparisons,
                           results::name_of(result.verdict), to_string(result.speedup)));
      std::ranges::copy(comparison.log_speedups(), std::back_inserter(log_speedups));
      std::ranges::copy(comparison.pair_ratios(), std::back_inserter(pair_ratios));
      measuring_seconds += result.measuring_seconds;
    }
    cell.put_calibration(calibration_from(log_speedups, pair_ratios, measuring_seconds));
  });
  return results::read_run(database, log.id());
}

}  // namespace abba::tuner
