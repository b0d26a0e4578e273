#include "tuner/jobs/user_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/store/cell_log.hpp"
#include "tuner/jobs/job.hpp"
#include "tuner/measure/plan_checker.hpp"
#include "tuner/measure/plan_profile.hpp"

namespace abba::tuner {
namespace {

// Throws a Fault that is a refusal.
std::string why_wrong(RestartableWorker& worker, const Plan& plan) {
  try {
    RestartableWorker::Instance instance(worker, plan);
    Inspection inspection{.verification = instance.verify()};
    if (!inspection.verification.failure.empty()) return inspection.verification.failure;
    inspection.stable = instance.verify().bits == inspection.verification.bits;
    return defect_of(inspection, BitsPolicy::kKeep).value_or(Objection{}).why;
  } catch (const Fault& fault) {
    if (!fault.poisons_worker()) throw;
    return fmt::format("{}: {}", results::name_of(fault.objection().status), fault.what());
  }
}

}  // namespace

VerifyOutcome verify_kernels(Host& host, results::Database& database, const WorkerSource& source,
                             const sdk::Cell& cell, const sdk::Json& settings) {
  RestartableWorker worker(host, source, cell);
  const double started = host.now() - host.worker_seconds;
  std::vector<sdk::Check> checks;
  for (const auto& [kernel, choices] : user_variants(worker.description())) {
    const size_t before = checks.size();
    std::string refusal;
    for (const auto& [site, variant] : choices) {
      try {
        const std::string why = why_wrong(worker, {{site, variant}});
        checks.push_back({.operation = site_named(worker.description(), site).operation,
                          .variant = fmt::format("{} at {}", variant, site),
                          .passed = why.empty(),
                          .failure = why});
      } catch (const Fault& fault) {
        refusal = fault.what();
        host.say(fmt::format("passing over {} at {}: {}", variant, site, refusal));
      }
    }
    if (checks.size() == before) {
      throw std::invalid_argument(fmt::format("no variant of {} can run: {}", kernel, refusal));
    }
  }

  results::RunLog log(database, results::RunKind::kVerify, settings);
  record_run(host, log, started, [&] {
    results::CellLog(log, worker.name(), worker.cell(), worker.description()).add_checks(checks);
  });
  const bool passed = std::ranges::all_of(checks, &sdk::Check::passed);
  return {passed ? GateOutcome() : GateOutcome{Gate::kFailed, "a variant failed its check"},
          results::read_run(database, log.id())};
}

SiteList list_sites(Host& host, const WorkerSource& source, const sdk::Cell& cell) {
  RestartableWorker worker(host, source, cell);
  SiteList list{worker.description()};
  double total = 0;
  for (const sdk::KernelProfile& kernel : profile_whole(worker, {}).kernels) {
    const double seconds =
        kernel.seconds.value_or(0) * static_cast<double>(kernel.launches.value_or(1));
    const std::vector<std::string> sites = kernel.served_sites();
    // Nothing tells how a chain's time divides among its sites.
    for (const auto& site : sites) list.shares[site] += seconds / static_cast<double>(sites.size());
    total += seconds;
  }
  for (auto& [site, share] : list.shares) share /= total;
  return list;
}

}  // namespace abba::tuner
