#pragma once

// Where a step's time went, from a recorded profile (docs/profiling.md).

#include "results/store/rows/profiles.hpp"
#include "results/store/rows/runs.hpp"

namespace abba::results {

struct ProfiledSite : SiteTime, FlopRate {
  std::optional<double> share, floor_seconds, roofline_fraction, flop_count;

  ABBA_MORE_FIELDS(SiteTime, share, floor_seconds, roofline_fraction, flop_count, flop_rate,
                   peak_fraction)
};

// One step of one plan.
struct StepProfile {
  std::optional<double> step_seconds, gap_seconds, floor_seconds, peak_flop_rate;
  std::vector<ProfiledSite> sites;
  std::vector<std::string> contradictions;  // Between its parts and a run without the profiler.

  ABBA_FIELDS(step_seconds, gap_seconds, floor_seconds, peak_flop_rate, sites, contradictions)
};

// Nothing if no step was profiled whole, or for a tune, none of the plan that it chose.
std::optional<StepProfile> read_step(Database& database, const CellRow& cell);

// Ranks are within a site. They start at 1, equals share one, and an unknown has none.
struct RankedVariant : IsolatedVariant {
  std::optional<double> end_to_end_speedup;  // Over the variant that the tune chose.
  std::optional<int64_t> isolated_rank, end_to_end_rank;

  ABBA_MORE_FIELDS(IsolatedVariant, end_to_end_speedup, isolated_rank, end_to_end_rank)
};

struct ProfileReport : ProfileRow {
  StepProfile step;
  std::vector<RankedVariant> variants;
  std::vector<StepKernel> kernels;
  std::vector<std::string> command;  // Where a program was profiled, and no worker.

  ABBA_MORE_FIELDS(ProfileRow, variants, kernels)
};

ProfileReport read_profile_report(Database& database, const RunRow& run, const CellRow& cell);
Json json_of(const ProfileReport& report);

}  // namespace abba::results
