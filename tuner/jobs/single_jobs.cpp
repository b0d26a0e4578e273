#include "tuner/jobs/single_jobs.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/run_child.hpp"
#include "results/exchange/benchmark_output.hpp"
#include "results/store/cell_log.hpp"
#include "tuner/jobs/job.hpp"

namespace abba::tuner {

DecodeOutcome decode(Host& host, const WorkerSource& source, const sdk::Cell& cell,
                     const std::string& plan, const sdk::DecodeRequest& request) {
  RestartableWorker worker(host, source, cell);
  DecodeOutcome outcome{worker.description(), resolve_plan(plan, worker.description(), cell)};
  if (!outcome.plan.stale.empty()) {
    throw GateFailed(fmt::format("{}: {}; tune again", plan, outcome.plan.warning));
  }
  if (!outcome.plan.warning.empty()) host.say(plan + ": " + outcome.plan.warning);
  outcome.decoded = RestartableWorker::Instance(worker, outcome.plan.plan).decode(request);

  const auto& [tokens, bits, seconds, bytes, timed_tokens, flop_count] = outcome.decoded;
  if (seconds && *seconds > 0) {
    if (timed_tokens) outcome.tokens_per_second = static_cast<double>(*timed_tokens) / *seconds;
    if (flop_count) {
      outcome.arithmetic = results::against_peak(static_cast<double>(*flop_count) / *seconds,
                                                 outcome.description.peak_flop_rate);
    }
    if (const auto bandwidth = outcome.description.bandwidth; bytes && bandwidth) {
      outcome.roofline_fraction = static_cast<double>(*bytes) / *bandwidth / *seconds;
    }
  }
  return outcome;
}

VerifyOutcome verify(Host& host, results::Database& database, const WorkerSource& source,
                     const sdk::Json& settings) {
  host.take_turn(source.device_hint);
  const double started = host.now();
  const sdk::CheckReport report = source.start()->check();
  host.worker_seconds += host.now() - started;
  if (report.checks.empty()) throw std::runtime_error("the worker checked nothing");

  results::RunLog log(database, results::RunKind::kVerify, settings);
  record_run(host, log, started, [&] {
    results::CellLog(log, source.name, report.environment).add_checks(report.checks);
  });
  const bool passed = std::ranges::all_of(report.checks, &sdk::Check::passed);
  return {passed ? GateOutcome() : GateOutcome{Gate::kFailed, "a variant failed its check"},
          results::read_run(database, log.id())};
}

std::optional<results::RunReport> bench(Host& host, results::Database& database,
                                        std::vector<std::string> arguments,
                                        const std::string& device_hint, const sdk::Json& settings) {
  host.take_turn(device_hint);
  const double started = host.now();
  // A file in memory, which the child inherits, leaves nothing behind however this ends.
  const base::Descriptor file(memfd_create("abba-bench", 0));
  const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  arguments.insert(arguments.end(), {"--benchmark_out=" + path, "--benchmark_out_format=json"});

  // Standard error runs one line late: after a failure, its last line is the message.
  std::string last_error;
  const auto on_error_line = [&](const std::string& line) {
    if (!last_error.empty()) host.say(last_error);
    last_error = line;
  };
  const auto on_output_line = [&](const std::string& line) {
    on_error_line("");
    host.say(line);
  };
  const int status =
      base::run_child(arguments, {.on_output_line = on_output_line, .on_error_line = on_error_line})
          .exit_status;
  host.worker_seconds += host.now() - started;
  constexpr int kBadInput = 2;
  if (status == kBadInput) throw std::invalid_argument(last_error);
  if (status != 0) {
    throw std::runtime_error(
        fmt::format("{} {}: {}", arguments[0], base::describe_exit(status), last_error));
  }
  if (std::filesystem::file_size(path) == 0) {
    if (!last_error.empty()) throw std::invalid_argument(last_error);  // No benchmark matched.
    return std::nullopt;
  }

  const sdk::Json output = results::read_json_file(path);
  sdk::Environment environment;
  sdk::FieldReader{output}.optional("context", environment);
  results::RunLog log(database, results::RunKind::kBench, settings);
  record_run(host, log, started, [&] {
    results::CellLog(log, arguments[0], environment)
        .add_benchmarks(results::benchmarks_in(output.at("benchmarks")));
  });
  return results::read_run(database, log.id());
}

}  // namespace abba::tuner
