#include "results/reports/profile_report.hpp"

#include <algorithm>
#include <functional>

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

void add_sites(const std::vector<SiteTime>& times, Number bandwidth, ProfileReport& report) {
  for (const SiteTime& time : times) {
    add_to(report.step_seconds, time.seconds);
    add_to(report.step_seconds, time.gap_seconds);
    add_to(report.gap_seconds, time.gap_seconds);
  }
  for (const SiteTime& time : times) {
    const Number floor =
        time.bytes ? ratio(static_cast<double>(*time.bytes), bandwidth) : std::nullopt;
    report.sites.push_back(
        {time, ratio(time.seconds, report.step_seconds), floor, ratio(floor, time.seconds)});
    add_to(report.floor_seconds, floor);
  }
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

ProfileReport read_profile_report(Database& database, const RunRow& run, const CellRow& cell) {
  ProfileReport report{profile_row(database, cell.id)};
  add_sites(site_times(database, cell.id), cell.bandwidth, report);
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
