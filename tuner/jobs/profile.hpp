#pragma once

#include <filesystem>

#include "results/reports/run_report.hpp"
#include "tuner/workers/restartable_worker.hpp"

namespace abba::tuner {

// Records a plan's speed, its kernels, and each of its sites' variants timed alone.
results::RunReport profile(Host& host, results::Database& database, const WorkerSource& source,
                           const sdk::Cell& cell, const std::string& plan,
                           const sdk::Json& settings);

struct ProgramProfileRequest {
  std::vector<std::string> command;
  std::filesystem::path library;  // The injection library.
  std::optional<double> seconds;  // After which the program is ended.
  sdk::Json settings;
};

// Runs a program, and records its kernels. If it fails or is interrupted, they are recorded and
// `on_recorded` is called with the report all the same, and then the failure is thrown.
void profile_program(Host& host, results::Database& database, const ProgramProfileRequest& request,
                     const std::function<void(const results::RunReport&)>& on_recorded);

}  // namespace abba::tuner
