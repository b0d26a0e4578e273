#pragma once

// What the tune of a command reads back: an earlier tune's trials, and its own results.

#include "results/store/database.hpp"
#include "results/store/stated_figure.hpp"

namespace abba::results {

// Each sample of a command's tune has its figures as the harness states them, in metrics whose
// names start with this.
inline constexpr std::string_view kFigureMetric = "figure:";

struct EarlierTrial {
  int64_t run = 0;
  std::string variant;
  Status status = Status::kScreenedOut;
  std::string reason, against;
  std::optional<Speedup> speedup;

  ABBA_FIELDS(run, variant, status, reason, against, speedup)
};

// The trials of the last tune of this cell, if it stopped at its budget or at --max-variants under
// the same policy. Variants that have changed since are left out.
std::vector<EarlierTrial> trials_to_go_on_from(Database& database, int64_t cell, BitsPolicy policy);

// Means over the samples of the tune's result. There is no baseline if that was the result.
struct TunedFigure {
  std::string name, unit;
  std::optional<double> baseline, chosen;

  ABBA_FIELDS(name, unit, baseline, chosen)
};

// The setting that led when the budget ended. It is not confirmed, and so not chosen.
struct BestSoFar {
  std::string variant, command;
  std::optional<Speedup> speedup;

  ABBA_FIELDS(variant, command, speedup)
};

std::vector<TunedFigure> tuned_figures(Database& database, int64_t cell);
// The median of the plan that a tune chose. Nothing for a worker, or for weighted figures.
std::optional<StatedFigure> figure_of_tune(Database& database, int64_t run);
std::optional<BestSoFar> best_so_far(Database& database, int64_t cell);
// Empty unless a command was tuned.
std::string chosen_command(Database& database, int64_t cell);

}  // namespace abba::results
