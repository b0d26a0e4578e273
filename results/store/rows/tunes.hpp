#pragma once

#include "results/store/command_tunes.hpp"
#include "results/store/rows/arithmetic.hpp"
#include "results/store/rows/comparisons.hpp"
#include "results/store/rows/profiles.hpp"

namespace abba::results {

struct TrialRow {
  std::string site, variant;
  Status status = Status::kScreenedOut;
  std::string reason, against;
  std::optional<Speedup> speedup;
  std::string bits;
  std::optional<bool> bit_exact;
  std::string numerics, fingerprint;
  std::optional<double> achieved_occupancy, theoretical_occupancy, step_seconds;
  // Against the variant that its site ended with; see reports/chosen_variants.hpp.
  std::optional<Speedup> over_chosen;
  std::optional<bool> same_bits_as_chosen;

  ABBA_FIELDS(site, variant, status, reason, against, speedup, bits, bit_exact, numerics,
              fingerprint, achieved_occupancy, theoretical_occupancy, step_seconds, over_chosen,
              same_bits_as_chosen)
};

// A site where the plan differs from the baseline.
struct ChangeRow {
  std::string site, was, now;

  ABBA_FIELDS(site, was, now)
};

struct ClassWinnerRow {
  std::string site, numerics, variant, against;
  std::optional<Speedup> speedup;

  ABBA_FIELDS(site, numerics, variant, against, speedup)
};

struct QuestionRow {
  std::string title, site, a, b;
  std::optional<Status> verdict;
  std::optional<Speedup> speedup;
  std::optional<bool> bit_exact;
  std::optional<double> achieved_occupancy_a, achieved_occupancy_b;
  std::string message;

  ABBA_FIELDS(title, site, a, b, verdict, speedup, bit_exact, achieved_occupancy_a,
              achieved_occupancy_b, message)
};

// Over the replicates that timed the plan.
struct SpeedRange {
  double slowest = 0, fastest = 0;  // Tokens a second.
  int64_t replicates = 0;

  ABBA_FIELDS(slowest, fastest, replicates)
};

// Until the tune has ended, only the lists are known.
struct TuneRows : FlopRate {
  std::optional<sdk::Plan> plan;
  std::optional<BitsPolicy> bits_policy;
  std::string baseline;
  std::optional<Speedup> speedup;
  std::string bits;
  std::optional<bool> bit_exact;
  std::optional<double> tokens_per_second, roofline_fraction;
  std::optional<SpeedRange> speed_range;
  std::optional<Ending> ending;
  std::optional<int64_t> untried;
  std::string restored;
  std::vector<ChangeRow> changes;
  std::vector<TrialRow> trials;
  std::vector<ClassWinnerRow> class_winners;
  std::vector<QuestionRow> questions;
  std::vector<ComparisonRow> named_plans;
  std::vector<KernelRow> kernels;
  std::optional<RunTotals> totals;  // Of the baseline as A, and of a plan that differs from it.
  std::vector<Note> notes;          // On the confirmation.
  // Of a command's tune.
  std::string command;
  std::vector<TunedFigure> tuned_figures;
  std::optional<BestSoFar> best_so_far;
  std::optional<StatedFigure> figure;

  ABBA_MORE_FIELDS(FlopRate, plan, bits_policy, baseline, speedup, bits, bit_exact,
                   tokens_per_second, roofline_fraction, ending, untried, restored, trials,
                   class_winners, questions, named_plans, kernels, totals, notes, command,
                   tuned_figures, best_so_far, figure, speed_range, changes)
};

TuneRows read_tune_rows(Database& database, int64_t run, int64_t cell);

}  // namespace abba::results
