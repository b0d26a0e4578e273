#pragma once

// From a built ref to the sides of a job, whether it has a worker or a plain command.

#include "tuner/git/build_refs.hpp"
#include "tuner/jobs/compare.hpp"
#include "tuner/workers/command_worker.hpp"

namespace abba::tuner {

// For an engine that is a worker.
WorkerSource worker_source(const Engine& engine, const CommandOptions& options);
// For one that is a plain command, which this runs once.
CommandWorkers command_source(Host& host, const Engine& engine, const sdk::Cell& cell,
                              CommandOptions options);

// Two plain commands at one batch and context. The comparisons of their figures share their runs.
struct CommandPair {
  CommandWorkers a, b;
  std::shared_ptr<SharedRuns> shared_runs;
};
// Runs each once.
CommandPair start_commands(Host& host, const Engine& a, const Engine& b, const sdk::Cell& cell,
                           CommandOptions options);

// Makes them the sides of `request`. Each cell of plain commands becomes a cell for each of the
// `figures`, or without any for all. Refusals are std::invalid_argument.
void compare_engines(Host& host, const Engine& a, const Engine& b, const CommandOptions& options,
                     const Words& figures, CompareRequest& request);

// Likewise, and a side whose plan is empty runs the table that it ships. The refs must outlive the
// request's workers.
void compare_refs(Host& host, const BuiltRef& a, const BuiltRef& b, const CommandOptions& options,
                  const Words& figures, CompareRequest& request);

}  // namespace abba::tuner
