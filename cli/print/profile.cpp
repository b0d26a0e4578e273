#include <fmt/format.h>

#include <algorithm>

#include "cli/print/run.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

using results::ProfiledSite;
using results::ProfileReport;

void print_sites(const ProfileReport& profile) {
  std::vector<Row> rows{{"site", "launches", "time", "share", "floor", "roofline", "TFLOP/s",
                         "of peak", "gaps before", "occupancy", "at most", "limiter"}};
  for (const ProfiledSite& site : profile.step.sites) {
    const bool computes = site.is_bound(site.roofline_fraction);
    const bool streams = !computes && site.bytes != 0;
    rows.push_back({text(site.site), text(site.launches), duration(site.seconds),
                    percent(site.share, 1),
                    streams || computes ? duration(site.floor_seconds) : kUnknown,
                    streams ? percent(site.roofline_fraction) : kUnknown,
                    computes ? teraflops(site.flop_rate) : kUnknown,
                    computes ? percent(site.peak_fraction) : kUnknown, duration(site.gap_seconds),
                    percent(site.achieved_occupancy), percent(site.theoretical_occupancy),
                    text(site.limiter)});
  }
  print_section("Sites, with their time in one step:", rows);
}

void print_totals(const ProfileReport& profile) {
  std::string line = "The profiled step took " + duration(profile.step.step_seconds);
  if (profile.step.gap_seconds) {
    line += fmt::format(", {} of it between launches", duration(profile.step.gap_seconds));
  }
  if (profile.step.floor_seconds) line += "; its floor is " + duration(profile.step.floor_seconds);
  if (profile.step.step_seconds) print_line(line + ".");
  if (const auto peak = profile.step.peak_flop_rate) {
    print_line(fmt::format("The measured peak is {} TFLOP/s.", teraflops(peak)));
  }
  if (profile.tokens_per_second) {
    print_line("Without the profiler: " +
               throughput(*profile.tokens_per_second, profile.roofline_fraction, profile) + ".");
  }
  if (!profile.spoiled.empty()) print_line("That run was spoiled: " + profile.spoiled);
  print_contradictions(profile.step);
  print_line();
}

void print_variants(const ProfileReport& profile) {
  std::vector<Row> rows{{"site", "variant", "alone", "rank alone", "end-to-end rank",
                         "speedup over chosen", "in the tune", "error"}};
  const sdk::Plan plan = profile.plan.value_or(sdk::Plan());
  bool isolated = false;
  std::string site;
  for (const results::RankedVariant& variant : profile.variants) {
    const bool tried = variant.isolated_seconds || !variant.error.empty();
    isolated = isolated || tried;
    if (!tried && !variant.status) continue;
    const bool opens_site = std::exchange(site, variant.site) != variant.site;
    const bool planned = value_in(plan, site) == variant.variant;
    rows.push_back({opens_site ? site : "", (planned ? "* " : "  ") + variant.variant,
                    duration(variant.isolated_seconds), text(variant.isolated_rank),
                    text(variant.end_to_end_rank), number(variant.end_to_end_speedup, 4),
                    text(variant.status), text(variant.error)});
  }
  print_section("Variants, with the time of a step's calls alone; * is in this plan:", rows);
  if (!isolated) print_line("No isolated ranks: the worker timed no variant alone.");
  print_line(profile.tune
                 ? fmt::format("End-to-end ranks are from run {}, for the variants that it "
                               "measured and that are unchanged.",
                               *profile.tune)
                 : "No end-to-end ranks: the database has no tune of this cell on this device.");
}

// The rows with the most time in all.
template <class T, class Time>
std::vector<const T*> longest(const std::vector<T>& rows, Time time_of) {
  constexpr size_t kMostRows = 30;
  std::vector<const T*> sorted(rows.size());
  std::ranges::transform(rows, sorted.begin(), [](const T& row) { return &row; });
  std::ranges::stable_sort(sorted, std::greater(), time_of);
  sorted.resize(std::min(sorted.size(), kMostRows));
  return sorted;
}

std::string shortened(const std::string& name, size_t most) {
  return name.size() <= most ? name : fmt::format("{:.{}}...", name, most - 3);
}

std::string nvtx_range(const std::string& path) {
  if (path.empty()) return "(none)";
  const size_t cut = path.size() > 40 ? path.find('/', path.size() - 37) : std::string::npos;
  return cut == std::string::npos ? shortened(path, 40) : "..." + path.substr(cut);
}

std::string extent(const std::optional<std::array<int64_t, 3>>& sizes) {
  if (!sizes) return "varies";
  std::string result = fmt::format("{}x{}x{}", (*sizes)[0], (*sizes)[1], (*sizes)[2]);
  while (result.ends_with("x1")) result.resize(result.size() - 2);
  return result;
}

void print_program(const ProfileReport& profile, std::optional<double> program_seconds) {
  print_line("Command: " + results::to_text(profile.command));
  print_line();
  std::vector<Row> ranges{{"NVTX range", "launches", "time", "share", "occupancy at most"}};
  for (const ProfiledSite* range : longest(profile.step.sites, &ProfiledSite::seconds)) {
    ranges.push_back({nvtx_range(range->site), text(range->launches), duration(range->seconds),
                      percent(range->share, 1), percent(range->theoretical_occupancy)});
  }
  print_section(fmt::format("{} of {} ranges:", ranges.size() - 1, profile.step.sites.size()),
                ranges);

  std::vector<Row> rows{{"NVTX range", "launches", "time", "each", "grid", "block", "registers",
                         "shared", "occupancy at most", "limiter", "kernel"}};
  for (const auto* kernel : longest(profile.kernels, &results::KernelRow::seconds_in_step)) {
    rows.push_back({nvtx_range(kernel->site), text(kernel->launches),
                    duration(kernel->seconds_in_step()), duration(kernel->seconds),
                    extent(kernel->grid), extent(kernel->block), text(kernel->registers),
                    text(kernel->shared_bytes), percent(kernel->theoretical_occupancy),
                    text(kernel->limiter), shortened(text(kernel->name), 80)});
  }
  print_section(fmt::format("{} of {} kernels; --json has all, with their whole names:",
                            rows.size() - 1, profile.kernels.size()),
                rows);
  print_line(fmt::format("The kernels took {}, and the program {}.",
                         duration(profile.step.step_seconds), duration(program_seconds)));
  if (!profile.spoiled.empty()) print_line("Incomplete: " + profile.spoiled);
}

}  // namespace

void print_contradictions(const results::StepProfile& step) {
  for (const std::string& why : step.contradictions)
    print_line("The profile is in doubt: " + why + ".");
}

void print_details(const ProfileReport& profile, const results::RunReport& run) {
  if (!profile.command.empty()) return print_program(profile, run.worker_seconds);
  print_sites(profile);
  print_missing_counters(profile.kernels, run);
  print_totals(profile);
  print_variants(profile);
}

}  // namespace abba::cli
