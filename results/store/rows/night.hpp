#pragma once

#include "results/store/night_findings.hpp"
#include "results/store/night_log.hpp"
#include "results/store/stated_figure.hpp"

namespace abba::results {

struct NightComparisonRow {
  Against against = Against::kLastNight;
  std::optional<int64_t> run;
  std::string from_commit, to_commit;
  std::optional<Status> verdict;
  std::optional<Speedup> speedup;
  std::optional<bool> bit_exact, same_tokens;
  std::string missing;

  ABBA_FIELDS(against, run, from_commit, to_commit, verdict, speedup, bit_exact, same_tokens,
              missing)
};

struct NightCellRow {
  int64_t position = 0;
  sdk::Cell cell;
  std::string gpu;
  CellState state = CellState::kPending;
  std::string error;
  std::optional<int64_t> tune, last_tune;
  std::string workload, device;
  std::optional<bool> seeded;
  std::optional<Speedup> speedup;
  std::string bits;
  std::optional<double> tokens_per_second, roofline_fraction;
  std::optional<Ending> ending;
  std::optional<sdk::Plan> plan;
  std::vector<NightComparisonRow> comparisons;
  std::string command_takes;
  std::optional<StatedFigure> figure;

  ABBA_FIELDS(position, cell, gpu, state, error, tune, last_tune, workload, device, seeded, speedup,
              bits, tokens_per_second, roofline_fraction, ending, plan, comparisons, command_takes,
              figure)
};

struct FindingRow {
  int64_t position = 0;
  sdk::Cell cell;
  FindingKind kind = FindingKind::kUndecided;
  Against against = Against::kLastNight;
  std::string from_commit, to_commit;
  std::optional<int64_t> run;
  std::optional<Speedup> speedup;
  std::string site, was, now;
  bool fails = false;
  std::string message;
  std::optional<int64_t> replicates;

  ABBA_FIELDS(position, cell, kind, against, from_commit, to_commit, run, speedup, site, was, now,
              fails, message, replicates)
};

struct NightReport : NightHead {
  std::vector<NightCellRow> cells;
  std::vector<FindingRow> findings;  // Those that fail the night come first.

  ABBA_MORE_FIELDS(NightHead, cells, findings)
};

NightReport read_night_report(Database& database, int64_t run);

// Of all the tunes and comparisons of the night with this uid.
std::optional<double> worker_seconds_of_night(Database& database, const std::string& uid);

}  // namespace abba::results
