#include "tuner/jobs/profile.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/child_process.hpp"
#include "results/store/cell_log.hpp"
#include "tuner/jobs/job.hpp"
#include "tuner/measure/plan_profile.hpp"
#include "tuner/space/plans.hpp"
#include "tuner/workers/kernel_log.hpp"

namespace abba::tuner {
namespace {

WholeProfile profile_served_by(RestartableWorker& worker, const Plan& plan) {
  try {
    return profile_whole(worker, plan);
  } catch (const Fault& fault) {
    if (fault.refusal() != sdk::FailureKind::kUnsupported) throw;
    throw std::invalid_argument(
        fmt::format("{}; --profile-kernels records CUDA kernels for it", fault.what()));
  }
}

// Those that a tune would search: the others can take seconds each. A variant's fault is recorded,
// and the rest are still timed.
void isolate_variants(RestartableWorker& worker, results::CellLog& log, const Plan& plan,
                      const std::set<std::string>& sites) {
  std::optional<RestartableWorker::Instance> instance;
  for (const sdk::Site& site : worker.description().sites) {
    if (!sites.contains(site.name)) continue;
    for (const sdk::Variant& variant : site.variants) {
      if (variant.skipped_by_default && variant.name != plan.at(site.name)) continue;
      if (!instance) instance.emplace(worker, plan);
      try {
        log.add_isolation(site.name, variant.name, instance->isolate(site.name, variant.name), "");
      } catch (const Fault& fault) {
        if (fault.refusal() == sdk::FailureKind::kUnsupported) return;
        log.add_isolation(site.name, variant.name, std::nullopt, fault.what());
        if (fault.poisons_worker()) instance.reset();
      }
    }
  }
}

// Throws if the program fails. One that outlasts `deadline` has not failed.
void wait_for(Host& host, base::ChildProcess& program, const std::string& name, double deadline) {
  program.close_input();
  while (const auto line = program.read_line(deadline)) {
    host.say(*line);
    if (steady_seconds() > deadline) break;
  }
  if (const int status = program.exit_status().value_or(0); status != 0) {
    throw std::runtime_error(fmt::format("{} {}", name, base::describe_exit(status)));
  }
}

// The program is in a process group of its own, which a terminal's Ctrl-C does not reach.
void let_it_clean_up(const base::ChildProcess& program) {
  constexpr double kSecondsToCleanUp = 5;
  kill(-program.group(), SIGINT);
  const double deadline = steady_seconds() + kSecondsToCleanUp;
  for (siginfo_t ended{}; ended.si_pid == 0 && steady_seconds() < deadline;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    waitid(P_PGID, program.group(), &ended, WEXITED | WNOHANG | WNOWAIT);
  }
}

}  // namespace

results::RunReport profile(Host& host, results::Database& database, const WorkerSource& source,
                           const sdk::Cell& cell, const std::string& plan,
                           const sdk::Json& settings) {
  const double started = host.now();
  RestartableWorker worker(host, source, cell);
  const Plan resolved = runnable_plan(worker, plan);
  const WholeProfile whole = profile_served_by(worker, resolved);
  worker.stop();  // A profiler can disturb later timing in its process.

  std::set<std::string> sites;
  for (const sdk::KernelProfile& kernel : whole.kernels) {
    for (const std::string& site : kernel.served_sites()) sites.insert(site);
  }
  results::RunLog run(database, results::RunKind::kProfile, settings);
  record_run(host, run, started, [&] {
    results::CellLog log(run, worker.name(), worker.cell(), worker.description());
    log.put_profile(resolved, whole.timing, whole.kernels);
    log.put_flop_rate(whole.timing.flop_count, whole.timing.seconds);
    log.link_profile_to_tune();
    host.say(fmt::format("timing the variants of {} sites alone", sites.size()));
    isolate_variants(worker, log, resolved, sites);
  });
  return results::read_run(database, run.id());
}

void profile_program(Host& host, results::Database& database, const ProgramProfileRequest& request,
                     const std::function<void(const results::RunReport&)>& on_recorded) {
  require_injection_library(request.library);
  const double started = host.now();
  KernelLog log(request.library);
  KernelTrace trace;
  std::exception_ptr failure;
  {
    base::ChildProcess program(request.command, host.say);
    try {
      const double limit = request.seconds.value_or(std::numeric_limits<double>::infinity());
      wait_for(host, program, request.command[0], steady_seconds() + limit);
    } catch (const std::runtime_error&) {
      failure = std::current_exception();
    }
    host.worker_seconds += host.now() - started;
    trace = log.take();
    const bool stopped = !program.exit_status() && !trace.launches.empty();
    if (stopped) trace.problems.insert("the program was stopped before its end");
    if (!program.exit_status()) let_it_clean_up(program);
  }
  if (trace.launches.empty()) {
    if (failure) std::rethrow_exception(failure);
    throw std::runtime_error(log.why_empty(trace));
  }

  const sdk::Timing timing{.seconds = host.worker_seconds,
                           .spoiled = fmt::to_string(fmt::join(trace.problems, "; "))};
  const sdk::Environment environment{{"device", fmt::to_string(fmt::join(trace.devices, ", "))}};
  results::RunLog run(database, results::RunKind::kProfile, request.settings);
  bool recorded = false;
  try {
    record_run(host, run, started, [&] {
      results::CellLog(run, fmt::to_string(fmt::join(request.command, " ")), environment)
          .put_profile({}, timing, fold(std::move(trace)));
      recorded = true;
      if (failure) std::rethrow_exception(failure);
    });
  } catch (const std::exception&) {
    if (!recorded) throw;
    failure = std::current_exception();
  }
  on_recorded(results::read_run(database, run.id()));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace abba::tuner
