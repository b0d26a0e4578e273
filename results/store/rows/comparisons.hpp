#pragma once

#include "results/store/comparison_records.hpp"
#include "results/store/rows/runs.hpp"

namespace abba::results {

// Most of it is unknown until the first replicate has ended.
struct ComparisonRow {
  int64_t comparison = 0;
  std::string a, b;
  std::optional<Status> verdict;
  std::optional<Speedup> speedup;
  std::optional<double> threshold;
  int64_t replicates = 0;
  std::optional<double> seconds_a, seconds_b, measuring_seconds;
  std::optional<bool> bit_exact, same_tokens;
  std::optional<Status> fault;
  std::string message;

  ABBA_FIELDS(comparison, a, b, verdict, speedup, threshold, replicates, seconds_a, seconds_b,
              measuring_seconds, bit_exact, same_tokens, fault, message)
};

// A tune's comparisons with named plans, without those against a plan that it gave up later.
std::vector<ComparisonRow> named_plan_comparisons(Database& database, int64_t run);

// Over all the runs that a comparison counted.
struct RunTotals {
  int64_t runs = 0;    // Of each side.
  double speedup = 1;  // A's total time over B's.
  double p99_seconds_a = 0, p99_seconds_b = 0;

  ABBA_FIELDS(runs, speedup, p99_seconds_a, p99_seconds_b)
};

std::optional<RunTotals> totals_of(Database& database, int64_t comparison);

// A cell of `abba compare`.
struct ComparedCellRow : ComparisonRow {
  sdk::Cell cell;
  std::optional<bool> seeded;
  sdk::Plan plan_a, plan_b;
  sdk::Environment environment_a, environment_b;
  std::vector<Note> notes;
  std::vector<SiteChange> sites;
  std::optional<RunTotals> totals;
  // Of a command.
  std::string command_takes;
  std::optional<StatedFigure> figure_a, figure_b;

  ABBA_MORE_FIELDS(ComparisonRow, cell, seeded, plan_a, plan_b, environment_a, environment_b, notes,
                   sites, totals, command_takes, figure_a, figure_b)
};

std::vector<ComparedCellRow> compared_cells(Database& database, int64_t run);
std::vector<SkippedCell> skipped_cells(Database& database, int64_t run);

// What `abba runs` lists of a comparison.
struct WorstComparison {
  std::optional<int64_t> comparison_id;
  std::optional<Status> verdict;
  std::optional<bool> bit_exact;

  ABBA_FIELDS(comparison_id, verdict, bit_exact)
};

WorstComparison worst_comparison(Database& database, int64_t run);

struct CalibrationReport {
  std::optional<double> run_noise, replicate_noise, replicate_seconds;
  std::optional<std::vector<Resolution>> resolutions;
  std::vector<ComparisonRow> comparisons;
  int64_t false_verdicts = 0;

  ABBA_FIELDS(run_noise, replicate_noise, replicate_seconds, resolutions, comparisons,
              false_verdicts)
};

CalibrationReport read_calibration_report(Database& database, int64_t run, int64_t cell);

}  // namespace abba::results
