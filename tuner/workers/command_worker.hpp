#pragma once

#include "tuner/space/space.hpp"
#include "tuner/workers/process_worker.hpp"
#include "tuner/workers/restartable_worker.hpp"
#include "tuner/workers/shared_runs.hpp"

namespace abba::tuner {

inline constexpr const char* kCommandSite = "command";

struct CommandOptions {
  Timeouts timeouts;  // A build gets `setup`.
  std::string device_hint;
  std::function<void(const std::string&)> on_log_line;  // If set.
  // For the two commands of a comparison, if set.
  std::shared_ptr<SharedRuns> shared_runs;
  results::Side side = results::Side::kA;
  bool fresh = false;  // Use no build of an earlier run.
  // By figure, the units that values are converted to. Otherwise they are those of the first run.
  std::map<std::string, std::string> units;
  std::vector<std::string> launcher;  // A program that starts each run, as `env` does.
  // The workers are for tune(): all figures share each process, and the source has a `command`.
  bool for_tuning = false;
  std::vector<std::string> figures;  // Those that a tune wants, if not all.
  std::string commit;                // Of the space's checkout, if any. Commits share no builds.
  bool needs_its_default = false;    // No other setting may stand in for a default that fails.
};

struct CommandCell {
  results::Figure
      figure;  // As the first run gave it, converted, and with the unit that it printed.
  sdk::Cell cell;
  sdk::Metric stated;  // With the unit and the direction of its harness.

  const std::string& name() const { return figure.name; }
};

struct CommandWorkers {
  WorkerSource source;
  Source::Kind format = Source::Kind::kWallTime;
  std::vector<CommandCell> cells;  // At least one has no failure.
  bool breaks_off = false;         // The first run's output did, so there may be more figures.
  bool default_failed = false;     // Another setting stands in for the space's first.
};

// Runs the space's default once, to learn its figures: each becomes a cell, made from `base`. A
// worker's one site has the combinations as its variants, and a run is one run of the command. A
// figure that is no time stands in for the seconds, inverted if higher is better. `host` must
// outlive the workers.
CommandWorkers command_workers(Host& host, Space space, const sdk::Cell& base,
                               const CommandOptions& options);

// A cell that stands for several figures, by the weighted geometric mean of their speedups. One
// whose weight is 0 is only recorded.
sdk::Cell weighted_cell(const CommandWorkers& workers, sdk::Cell base,
                        const std::map<std::string, double>& weights);

}  // namespace abba::tuner
