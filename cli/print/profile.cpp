#include <fmt/format.h>

#include <algorithm>

#include "cli/print/run.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

void print_sites(const Json& report) {
  std::vector<Row> rows{{"site", "launches", "time", "share", "floor", "roofline", "gaps before",
                         "occupancy", "at most", "limiter"}};
  for (const Json& site : report["sites"]) {
    const bool streams = site["bytes"] != 0;
    rows.push_back({text(site["site"]), text(site["launches"]), duration(site["seconds"]),
                    percent(site["share"], 1), duration(streams ? site["floor_seconds"] : Json()),
                    percent(streams ? site["roofline_fraction"] : Json()),
                    duration(site["gap_seconds"]), percent(site["achieved_occupancy"]),
                    percent(site["theoretical_occupancy"]), text(site["limiter"])});
  }
  print_section("Sites, with their time in one step:", rows);
}

void print_totals(const Json& report) {
  std::string line = "The profiled step took " + duration(report["step_seconds"]);
  if (!report["gap_seconds"].is_null()) {
    line += fmt::format(", {} of it between launches", duration(report["gap_seconds"]));
  }
  if (!report["floor_seconds"].is_null()) {
    line += "; its floor is " + duration(report["floor_seconds"]);
  }
  if (!report["step_seconds"].is_null()) print_line(line + ".");
  if (!report["tokens_per_second"].is_null()) {
    print_line("Without the profiler: " + throughput(report) + ".");
  }
  if (!report["spoiled"].is_null()) print_line("That run was spoiled: " + text(report["spoiled"]));
  print_line();
}

void print_variants(const Json& report) {
  std::vector<Row> rows{{"site", "variant", "alone", "rank alone", "end-to-end rank",
                         "speedup over chosen", "in the tune", "error"}};
  bool isolated = false;
  Json site;
  for (const Json& variant : report["variants"]) {
    const bool tried = !variant["isolated_seconds"].is_null() || !variant["error"].is_null();
    isolated = isolated || tried;
    if (!tried && variant["status"].is_null()) continue;
    const bool opens_site = std::exchange(site, variant["site"]) != variant["site"];
    const bool planned = report["plan"].value(text(site), Json()) == variant["variant"];
    rows.push_back({opens_site ? text(site) : "",
                    (planned ? "* " : "  ") + text(variant["variant"]),
                    duration(variant["isolated_seconds"]), text(variant["isolated_rank"]),
                    text(variant["end_to_end_rank"]), number(variant["end_to_end_speedup"], 4),
                    text(variant["status"]), text(variant["error"])});
  }
  print_section("Variants, with the time of a step's calls alone; * is in this plan:", rows);
  if (!isolated) print_line("No isolated ranks: the worker timed no variant alone.");
  print_line(report["tune"].is_null()
                 ? "No end-to-end ranks: the database has no tune of this cell on this device."
                 : fmt::format("End-to-end ranks are from run {}, for the variants that it "
                               "measured and that are unchanged.",
                               text(report["tune"])));
}

// The rows with the most time in all.
std::vector<Json> longest(const Json& rows, double (*time_of)(const Json&)) {
  constexpr size_t kMostRows = 30;
  std::vector<Json> sorted(rows.begin(), rows.end());
  std::ranges::stable_sort(sorted, std::greater(), time_of);
  sorted.resize(std::min(sorted.size(), kMostRows));
  return sorted;
}

std::string shortened(const std::string& name, size_t most) {
  return name.size() <= most ? name : fmt::format("{:.{}}...", name, most - 3);
}

std::string range_of(const Json& row) {
  const std::string path = row["site"].is_null() ? "(none)" : text(row["site"]);
  const size_t cut = path.size() > 40 ? path.find('/', path.size() - 37) : std::string::npos;
  return cut == std::string::npos ? shortened(path, 40) : "..." + path.substr(cut);
}

std::string extent(const Json& sizes) {
  if (sizes.is_null()) return "varies";
  std::string result = fmt::format("{}x{}x{}", text(sizes[0]), text(sizes[1]), text(sizes[2]));
  while (result.ends_with("x1")) result.resize(result.size() - 2);
  return result;
}

double total_time(const Json& kernel) {
  return kernel["launches"].get<double>() * kernel["seconds"].get<double>();
}

void print_program(const Json& report) {
  print_line("Command: " + text(report["settings"]["command"]));
  print_line();
  std::vector<Row> ranges{{"NVTX range", "launches", "time", "share", "occupancy at most"}};
  for (const Json& range :
       longest(report["sites"], [](const Json& row) { return row["seconds"].get<double>(); })) {
    ranges.push_back({range_of(range), text(range["launches"]), duration(range["seconds"]),
                      percent(range["share"], 1), percent(range["theoretical_occupancy"])});
  }
  print_section(fmt::format("{} of {} ranges:", ranges.size() - 1, report["sites"].size()), ranges);

  std::vector<Row> rows{{"NVTX range", "launches", "time", "each", "grid", "block", "registers",
                         "shared", "occupancy at most", "limiter", "kernel"}};
  for (const Json& kernel : longest(report["kernels"], total_time)) {
    rows.push_back({range_of(kernel), text(kernel["launches"]), duration(total_time(kernel)),
                    duration(kernel["seconds"]), extent(kernel["grid"]), extent(kernel["block"]),
                    text(kernel["registers"]), text(kernel["shared_bytes"]),
                    percent(kernel["theoretical_occupancy"]), text(kernel["limiter"]),
                    shortened(text(kernel["name"]), 80)});
  }
  print_section(fmt::format("{} of {} kernels; --json has all, with their whole names:",
                            rows.size() - 1, report["kernels"].size()),
                rows);
  print_line(fmt::format("The kernels took {}, and the program {}.",
                         duration(report["step_seconds"]), duration(report["worker_seconds"])));
  if (!report["spoiled"].is_null()) print_line("Incomplete: " + text(report["spoiled"]));
}

}  // namespace

void print_profile(const Json& report) {
  if (report["settings"].contains("command")) return print_program(report);
  print_sites(report);
  print_missing_counters(report["kernels"]);
  print_totals(report);
  print_variants(report);
}

}  // namespace abba::cli
