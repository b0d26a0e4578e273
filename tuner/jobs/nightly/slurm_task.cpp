#include "tuner/jobs/nightly/slurm_task.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <thread>

#include "tuner/jobs/nightly/culprits.hpp"
#include "tuner/jobs/nightly/planner.hpp"
#include "tuner/jobs/nightly/shared_database.hpp"

namespace abba::tuner {
namespace {

// The most work that a node's death can take with it.
constexpr std::chrono::seconds kSaveInterval{60};
// A resumed task gets what its earlier attempts left of the budget, but this share at least.
constexpr double kLeastShare = 0.25;

SlurmTask read_task(const std::filesystem::path& file) {
  try {
    return results::read_json_file(file).get<SlurmTask>();
  } catch (const results::Json::exception&) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a task that this abba wrote for Slurm", file.string()));
  }
}

// Slurm sends SIGTERM to every process of a job. A worker that died of it before abba had seen the
// signal would go on record as a variant's crash.
void shield(Engine& engine) {
  engine.command.insert(engine.command.begin(),
                        {"/bin/sh", "-c", R"(trap '' TERM; exec "$@")", "sh"});
}

void shield(Task& task) {
  shield(task.engine);
  for (Rival& rival : task.rivals) shield(rival.engine);
  for (Task& other : task.other_figures) shield(other);
}

Processor allotted(const std::string& gpu) {
  Processor processor = find_processors({.cpu = gpu.empty()}, Numbering::kBus).front();
  if (processor.suits(gpu)) return processor;
  throw std::runtime_error(fmt::format("it was begun for {}, and this is {}", gpu, processor.kind));
}

std::jthread keep_saving(const Host& host, const SharedDatabase& shared) {
  return std::jthread([&](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any timer;
    while (!timer.wait_for(lock, stop, kSaveInterval, [&] { return stop.stop_requested(); })) {
      try {
        shared.save();
      } catch (const std::exception& error) {
        host.say(fmt::format("could not save the task's database this time: {}", error.what()));
      }
    }
  });
}

}  // namespace

bool run_slurm_task(const Host& host, const std::filesystem::path& task_file) {
  SlurmTask job = read_task(task_file);
  Task& task = job.task;
  shield(task);

  const SharedDatabase shared(std::filesystem::absolute(task_file).replace_extension(".db"));
  results::Database database(shared.local_path(), results::Database::Access::kWrite);
  double left = job.budget;
  for (const results::RunRow& run : task.attempts(database)) left -= run.seconds.value_or(0);
  bool complete = false;
  try {
    const std::jthread saver = keep_saving(host, shared);
    const double seconds = std::max(left, kLeastShare * job.budget), end = host.now() + seconds;
    const bool bisects = !job.repository.empty();
    complete = run_task(
        host, database, task, [&] { return allotted(task.cell.gpu); },
        seconds * (bisects ? kShareBeforeBisecting : 1));
    if (bisects && complete) {
      const NightFile file{.repository = job.repository,
                           .cache = job.cache,
                           .devices = {.cpu = task.cell.gpu.empty()},
                           .rules = task.rules};
      bisect_task(host, database, task, build_options_for(file, database.path()),
                  allotted(task.cell.gpu), end);
    }
  } catch (...) {
    shared.save();
    throw;
  }
  shared.save();
  return complete;
}

}  // namespace abba::tuner
