#include "results/reports/profile_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "results/reports/json.hpp"

namespace abba::results {
namespace {

using Number = std::optional<double>;

Number ratio(Number above, Number below) {
  if (!above || !below || *below == 0) return std::nullopt;
  return *above / *below;
}

// The sum stays unknown until a part is known.
void add_to(Number& sum, Number part) {
  if (part) sum = sum.value_or(0) + *part;
}

void add_sites(const std::vector<SiteTime>& times, Number bandwidth, const Arithmetic& arithmetic,
               StepProfile& report) {
  const Number peak = report.peak_flop_rate = arithmetic.peak_flop_rate;
  for (const SiteTime& time : times) {
    add_to(report.step_seconds, time.seconds);
    add_to(report.step_seconds, time.gap_seconds);
    add_to(report.gap_seconds, time.gap_seconds);
  }
  for (const SiteTime& time : times) {
    const auto counted = arithmetic.flop_counts.find(time.site);
    const Number count = counted == arithmetic.flop_counts.end() ? Number() : counted->second;
    const Number moving =
        time.bytes ? ratio(static_cast<double>(*time.bytes), bandwidth) : std::nullopt;
    const Number floor = std::max(moving, ratio(count, peak));
    report.sites.push_back({time, against_peak(ratio(count, time.seconds), peak),
                            ratio(time.seconds, report.step_seconds), floor,
                            ratio(moving, time.seconds), count});
    add_to(report.floor_seconds, floor);
  }
}

// A profiler stretches a step, and the cache grows from one step to the next.
constexpr double kToleratedTimeRatio = 2, kToleratedBytesRatio = 1.05;

// The sites' `parts` over the step's, unless they agree. A worker may profile one step of a run or
// all of them. Where the steps cannot be counted, only more than the whole run is too much.
Number mismatch(Number parts, Number of_run, Number steps, double tolerated) {
  const Number over_run = ratio(parts, of_run);
  if (!over_run || *over_run <= 0) return std::nullopt;
  if (!steps) return *over_run > tolerated ? over_run : std::nullopt;
  const auto agrees = [&](double quotient) {
    return std::max(quotient, 1 / quotient) <= tolerated;
  };
  if (agrees(*over_run) || agrees(*over_run * *steps)) return std::nullopt;
  return *over_run * *steps;
}

std::vector<std::string> contradictions_in(const StepProfile& step, const ProfiledRun& run,
                                           const sdk::Cell& cell) {
  const Number steps =
      cell.phase == "decode" ? ratio(run.tokens, static_cast<double>(cell.batch)) : std::nullopt;
  const char* whole = steps ? "a step" : "a whole run";
  Number seconds, bytes;
  for (const ProfiledSite& site : step.sites) {
    add_to(seconds, site.seconds);
    if (site.bytes) add_to(bytes, static_cast<double>(*site.bytes));
  }
  std::vector<std::string> found;
  // Gaps grow under a profiler, so they may make up for too little time, but never give too much.
  const Number time = mismatch(seconds, run.seconds, steps, kToleratedTimeRatio);
  const Number with_gaps = ratio(step.step_seconds, seconds);
  if (time && (*time > 1 || *time * with_gaps.value_or(1) < 1 / kToleratedTimeRatio)) {
    found.push_back(fmt::format("its kernels take {:.3g} times as long as {} without the profiler",
                                *time, whole));
  }
  if (const Number moved = mismatch(bytes, run.bytes, steps, kToleratedBytesRatio)) {
    found.push_back(
        fmt::format("its kernels move {:.3g} times the bytes of {}, so the floors do not add up",
                    *moved, whole));
  }
  return found;
}

// A trial is stated against the incumbent of its day, which is in turn stated against its heir.
Number speedup_over_chosen(const TriedVariant* variant, std::span<const TriedVariant> site) {
  double product = 1;
  for (size_t hop = 0; hop < site.size(); ++hop) {
    if (variant->status == Status::kChosen) return product;
    const auto next = std::ranges::find(site, variant->against, &TriedVariant::variant);
    const Number speedup = variant->speedup;
    if (next == site.end() || !speedup) break;
    product *= *speedup;
    variant = &*next;
  }
  return std::nullopt;
}

template <class Better>
std::optional<int64_t> rank_of(const RankedVariant& variant, std::span<const RankedVariant> site,
                               Number RankedVariant::*by, Better better) {
  const Number own = variant.*by;
  if (!own) return std::nullopt;
  return 1 + std::ranges::count_if(site, [&](const RankedVariant& other) {
           return (other.*by).has_value() && better(other.*by, own);
         });
}

void add_ranked(std::span<const TriedVariant> tried, std::vector<RankedVariant>& all) {
  for (const TriedVariant& variant : tried) {
    all.push_back({variant, speedup_over_chosen(&variant, tried)});
  }
  const std::span<RankedVariant> site = std::span(all).last(tried.size());
  for (RankedVariant& variant : site) {
    variant.isolated_rank = rank_of(variant, site, &RankedVariant::isolated_seconds, std::less());
    variant.end_to_end_rank =
        rank_of(variant, site, &RankedVariant::end_to_end_speedup, std::greater());
  }
}

}  // namespace

std::optional<StepProfile> read_step(Database& database, const CellRow& cell) {
  const std::optional<ProfiledRun> run = profiled_run(database, cell.id);
  if (!run) return std::nullopt;
  StepProfile step;
  add_sites(site_times(database, cell.id, run->plan_id), cell.bandwidth,
            read_arithmetic(database, cell.id), step);
  if (cell.cell) step.contradictions = contradictions_in(step, *run, *cell.cell);
  return step;
}

Json json_of(const ProfileReport& report) {
  Json json = json_of<ProfileReport>(report);
  json.update(json_of(report.step));
  return json;
}

ProfileReport read_profile_report(Database& database, const RunRow& run, const CellRow& cell) {
  ProfileReport report{profile_row(database, cell.id)};
  report.step = read_step(database, cell).value_or(StepProfile());
  const std::vector<TriedVariant> tried = tried_variants(database, cell.id);
  for (auto first = tried.begin(); first != tried.end();) {
    const auto end = std::find_if(
        first, tried.end(), [&](const TriedVariant& other) { return other.site != first->site; });
    add_ranked({first, end}, report.variants);
    first = end;
  }
  report.kernels = step_kernels(database, cell.id);
  if (run.settings.contains("command")) run.settings["command"].get_to(report.command);
  return report;
}

}  // namespace abba::results
