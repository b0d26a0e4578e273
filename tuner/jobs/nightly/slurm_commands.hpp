#pragma once

// What abba knows of sbatch, squeue and scancel.

#include <optional>

#include "tuner/git/git.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {

// The jobs of one name.
struct SlurmJobs {
  std::string name;
  std::string cluster;  // Empty for the usual one.

  // It works even after an interrupt, and never throws.
  void cancel() const;
  // Returns when none is left, or with Slurm's reason when those that are left can never start.
  std::optional<std::string> wait(const Host& host) const;
};

// The cluster in a reply of `sbatch --parsable`, which is "JOB" or "JOB;CLUSTER".
std::string cluster_in(const Words& reply);

// Whether these options of sbatch, or its variables, ask for GPUs in a way that a --gres on the
// command line would clash with or override.
bool asks_for_gpus(const Words& options);

}  // namespace abba::tuner
