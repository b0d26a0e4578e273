#pragma once

#include "results/store/database.hpp"
#include "results/store/records.hpp"
#include "results/store/rows/arithmetic.hpp"

namespace abba::results {

struct KernelRow : sdk::KernelProfile {
  std::string variant;

  // Zero if it was not timed.
  double seconds_in_step() const {
    return static_cast<double>(launches.value_or(1)) * seconds.value_or(0);
  }

  ABBA_FIELDS(site, variant, name, launches, seconds, grid, block, registers, shared_bytes,
              theoretical_occupancy, limiter, achieved_occupancy, dram_throughput, sm_throughput,
              missing)
};

// A kernel of a step that was profiled whole.
struct StepKernel : KernelRow {
  ABBA_MORE_FIELDS(KernelRow, bytes, gap_seconds)
};

struct TracedKernel : KernelRow {
  ABBA_MORE_FIELDS(KernelRow, spans)
};

// Both are in the order of the step.
std::vector<StepKernel> step_kernels(Database& database, int64_t cell);
std::vector<TracedKernel> traced_kernels(Database& database, int64_t run);

// The plan of a cell that was profiled whole, and one of its runs without the profiler.
struct ProfiledRun {
  int64_t plan_id = 0;
  std::optional<double> seconds, tokens, bytes;

  ABBA_FIELDS(plan_id, seconds, tokens, bytes)
};

// For a tune, that is the plan that it chose.
std::optional<ProfiledRun> profiled_run(Database& database, int64_t cell);

// The plan that was profiled, and its speed without the profiler.
struct ProfileRow : FlopRate {
  std::optional<sdk::Plan> plan;
  std::optional<double> tokens_per_second, roofline_fraction;
  std::string spoiled;
  std::optional<int64_t> tune;  // The run that end-to-end ranks come from.

  ABBA_MORE_FIELDS(FlopRate, plan, tokens_per_second, roofline_fraction, spoiled, tune)
};

ProfileRow profile_row(Database& database, int64_t cell);

// The kernels of a site or a chain, in one step.
struct SiteTime {
  std::string site;
  std::optional<int64_t> launches, bytes;
  std::optional<double> seconds, gap_seconds, achieved_occupancy, theoretical_occupancy;
  std::string limiter;

  ABBA_FIELDS(site, launches, bytes, seconds, gap_seconds, achieved_occupancy,
              theoretical_occupancy, limiter)
};

std::vector<SiteTime> site_times(Database& database, int64_t cell, int64_t plan);

// A variant's time alone, and what became of it in the last tune.
struct IsolatedVariant {
  std::string site, variant;
  std::optional<double> isolated_seconds;
  std::string error;
  std::optional<Status> status;

  ABBA_FIELDS(site, variant, isolated_seconds, error, status)
};

struct TriedVariant : IsolatedVariant {
  std::optional<double> speedup;
  std::string against;

  ABBA_MORE_FIELDS(IsolatedVariant, speedup, against)
};

// Site by site, in the worker's order.
std::vector<TriedVariant> tried_variants(Database& database, int64_t cell);

}  // namespace abba::results
