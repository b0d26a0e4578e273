#pragma once

#include "tuner/jobs/nightly/task.hpp"

namespace abba::tuner {

// What a node is told, in a file beside the task's database.
struct SlurmTask {
  Task task;
  double budget = 0;              // For all its attempts.
  std::string repository, cache;  // For bisecting. Without a repository, it does not.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SlurmTask, task, budget, repository, cache)

// What a task of the job array runs. Returns whether its cell's steps are all complete.
bool run_slurm_task(const Host& host, const std::filesystem::path& task_file);

}  // namespace abba::tuner
