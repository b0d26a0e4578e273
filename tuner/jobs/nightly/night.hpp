#pragma once

#include "results/store/database.hpp"
#include "tuner/jobs/nightly/night_file.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {

enum class Executor { kLocal, kSlurm };
NLOHMANN_JSON_SERIALIZE_ENUM(Executor, {{Executor::kLocal, "local"}, {Executor::kSlurm, "slurm"}})

struct NightRequest {
  NightFile file;
  Executor executor = Executor::kLocal;
  bool resume = false;                   // Continue the newest night of this name, if unfinished.
  std::string program, built_in_worker;  // The paths of abba and abba-decode.
};

// Runs and records a night (docs/nightly.md), and returns its run. That is `failed` if any cell is.
int64_t run_night(Host& host, results::Database& database, NightRequest request);

}  // namespace abba::tuner
