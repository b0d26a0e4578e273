#pragma once

// What every run has, and the runs of `abba verify` and `abba bench`. schema.cpp explains the
// fields here and in the other files of this folder.

#include "results/store/figure.hpp"
#include "results/store/run_log.hpp"
#include "results/store/stated_figure.hpp"

namespace abba::results {

// By default, the newest. Throws std::invalid_argument if there is no such run.
RunRow run_row(Database& database, std::optional<int64_t> run);
int64_t count_runs(Database& database);
// Those that were interrupted or failed, newest first.
std::vector<RunRow> unfinished_tunes(Database& database);

struct RunSummary {
  int64_t id = 0;
  std::string uid, kind;
  RunState state = RunState::kRunning;
  std::string started, host;
  std::optional<double> seconds;
  std::string model;
  std::optional<bool> seeded;
  std::string phase;
  std::optional<int64_t> batch, context;
  std::string sampling, device, driver, git_commit;
  std::optional<bool> dirty;
  std::optional<Status> verdict;
  std::optional<Speedup> speedup;
  std::optional<bool> bit_exact;
  std::optional<double> tokens_per_second, roofline_fraction;
  std::string command_takes;           // Which of batch and context; empty for a worker.
  std::optional<StatedFigure> figure;  // Of a command's tune.

  ABBA_FIELDS(id, uid, kind, state, started, host, seconds, model, seeded, phase, batch, context,
              sampling, device, driver, git_commit, dirty, verdict, speedup, bit_exact,
              tokens_per_second, roofline_fraction, command_takes, figure)
};

// The newest `limit` runs, oldest first.
std::vector<RunSummary> list_runs(Database& database, std::optional<int64_t> limit = {});

// What was measured, and where.
struct Subject {
  std::optional<sdk::Cell> cell;  // Its model is the name that the worker gave.
  std::optional<bool> seeded;
  std::optional<sdk::Environment> environment;

  ABBA_FIELDS(cell, seeded, environment)
};

struct CellRow : Subject {
  int64_t id = 0;  // 0 if the run did not get as far as a cell.
  std::string worker;
  std::optional<double> bandwidth;

  ABBA_MORE_FIELDS(Subject, worker, bandwidth)
};

CellRow first_cell(Database& database, int64_t run);
// From a row that has the columns of `cells`.
std::optional<sdk::Cell> cell_in_row(const Json& row);

struct MetricRange {
  std::string name, unit;
  std::optional<double> least, most;

  ABBA_FIELDS(name, unit, least, most)
};

struct Sampling {
  int64_t blocks = 0, spoiled_blocks = 0;
  std::vector<MetricRange> metrics;

  ABBA_FIELDS(blocks, spoiled_blocks, metrics)
};

Sampling read_sampling(Database& database, int64_t run);

struct CheckRow : sdk::Check {
  ABBA_FIELDS(operation, variant, passed, tolerance_used, cases, failure)
};

struct VerifyReport {
  std::vector<CheckRow> checks;

  ABBA_FIELDS(checks)
};

struct BenchReport {
  std::vector<Benchmark> benchmarks;

  ABBA_FIELDS(benchmarks)
};

VerifyReport read_verify_report(Database& database, int64_t cell);
BenchReport read_bench_report(Database& database, int64_t cell);

}  // namespace abba::results
