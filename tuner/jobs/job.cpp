#include "tuner/jobs/job.hpp"

namespace abba::tuner {

ResolvedPlan resolve_and_run(RestartableWorker& worker, const std::string& name_or_file) {
  ResolvedPlan resolved = resolve_plan(name_or_file, worker.description(), worker.cell());
  if (!resolved.warning.empty()) worker.host().say(name_or_file + ": " + resolved.warning);
  RestartableWorker::Instance(worker, resolved.plan).run();
  return resolved;
}

void record_run(Host& host, results::RunLog& log, double started,
                const std::function<void()>& body) {
  using results::RunState;
  log.keep_time([&host, started] {
    return results::RunLog::Spent{host.now() - started, host.worker_seconds};
  });
  const auto finish = [&](RunState state, const std::string& error) {
    host.progress("", 1);
    log.finish(state, error);
    host.worker_seconds = 0;
  };
  try {
    body();
  } catch (const std::exception& error) {
    const std::exception_ptr cause = std::current_exception();
    const bool interrupted = dynamic_cast<const Interrupted*>(&error) != nullptr;
    try {
      finish(interrupted ? RunState::kInterrupted : RunState::kFailed, error.what());
    } catch (const std::exception&) {
      // The database is what failed. The run reads as interrupted, and the first error says why.
      std::rethrow_exception(cause);
    }
    throw;
  }
  finish(RunState::kComplete, "");
}

}  // namespace abba::tuner
