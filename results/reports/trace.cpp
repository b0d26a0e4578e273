#include "results/reports/trace.hpp"

#include <algorithm>
#include <cmath>

namespace abba::results {
namespace {

// In whole nanoseconds, as Perfetto reads them: rounding later could make neighbours overlap.
struct Slice {
  double start = 0, end = 0;
  const Json* kernel = nullptr;
};

double nanoseconds(const Json& seconds) { return std::round(seconds.get<double>() * 1e9); }

std::vector<Slice> launches_of(const Json& kernels) {
  std::vector<Slice> slices;
  for (const Json& kernel : kernels) {
    for (const Json& span : kernel["spans"]) {
      const double start = nanoseconds(span.at(0));
      slices.push_back({start, std::max(start, nanoseconds(span.at(1))), &kernel});
    }
  }
  std::ranges::stable_sort(slices, {}, &Slice::start);
  return slices;
}

std::vector<Slice> totals_of(const Json& kernels) {
  std::vector<Slice> slices;
  for (const Json& kernel : kernels) {
    if (!(kernel["total"] > 0)) continue;
    const double start = slices.empty() ? 0 : slices.back().end;
    slices.push_back({start, start + nanoseconds(kernel["total"]), &kernel});
  }
  return slices;
}

Json label(const char* what, size_t track, const std::string& name) {
  return {{"ph", "M"}, {"name", what}, {"pid", 1}, {"tid", track}, {"args", {{"name", name}}}};
}

Json event_of(const Slice& slice, size_t track) {
  const Json& kernel = *slice.kernel;
  Json details = Json::object();
  for (const auto& [key, value] : kernel.items()) {
    if (!value.is_null() && key != "spans" && key != "total") details[key] = value;
  }
  const std::string site = text_or_empty(kernel["site"]);
  return {{"ph", "X"},
          {"name", site.empty() ? text_or_empty(kernel["kernel"]) : site},
          {"pid", 1},
          {"tid", track},
          {"ts", slice.start / 1e3},
          {"dur", (slice.end - slice.start) / 1e3},
          {"args", details}};
}

}  // namespace

Json trace_of(Database& database, int64_t run) {
  const Json kernels = database.query(R"sql(
      SELECT site, variant, name AS kernel, grid, block, registers, shared_bytes, limiter,
             theoretical_occupancy, achieved_occupancy, spans,
             coalesce(launches, 1) * seconds AS total
      FROM kernels k JOIN cells c ON c.id = k.cell_id WHERE run_id = ? ORDER BY k.id)sql",
                                      {run});
  std::vector<Slice> slices = launches_of(kernels);
  const bool has_timeline = !slices.empty();
  if (!has_timeline) slices = totals_of(kernels);

  Json events = Json::array();
  events.push_back(label("process_name", 0,
                         has_timeline ? "one step" : "no timeline: each kernel's total in a step"));
  // Slices of one track must nest or be apart, so each takes the first track that is free.
  std::vector<double> busy_until;
  for (const Slice& slice : slices) {
    const auto free = std::ranges::find_if(busy_until, [&](double t) { return t <= slice.start; });
    const size_t track = free - busy_until.begin() + 1;
    if (free == busy_until.end()) {
      busy_until.emplace_back();
      events.push_back(label("thread_name", track, track == 1 ? "kernels" : "overlapping kernels"));
    }
    busy_until[track - 1] = slice.end;
    events.push_back(event_of(slice, track));
  }
  return {{"displayTimeUnit", "ns"}, {"traceEvents", events}};
}

}  // namespace abba::results
