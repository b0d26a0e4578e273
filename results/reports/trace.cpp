#include "results/reports/trace.hpp"

#include <algorithm>
#include <cmath>

#include "results/reports/json.hpp"
#include "results/store/rows/profiles.hpp"

namespace abba::results {
namespace {

// In whole nanoseconds, as Perfetto reads them: rounding later could make neighbours overlap.
struct Slice {
  double start = 0, end = 0;
  const TracedKernel* kernel = nullptr;
};

double nanoseconds(double seconds) { return std::round(seconds * 1e9); }

std::vector<Slice> launches_of(const std::vector<TracedKernel>& kernels) {
  std::vector<Slice> slices;
  for (const TracedKernel& kernel : kernels) {
    for (const auto& [start, end] : kernel.spans) {
      slices.push_back({nanoseconds(start), nanoseconds(std::max(start, end)), &kernel});
    }
  }
  std::ranges::stable_sort(slices, {}, &Slice::start);
  return slices;
}

std::vector<Slice> totals_of(const std::vector<TracedKernel>& kernels) {
  std::vector<Slice> slices;
  for (const TracedKernel& kernel : kernels) {
    const double total = kernel.seconds_in_step();
    if (total <= 0) continue;
    const double start = slices.empty() ? 0 : slices.back().end;
    slices.push_back({start, start + nanoseconds(total), &kernel});
  }
  return slices;
}

Json label(const char* what, size_t track, const std::string& name) {
  return {{"ph", "M"}, {"name", what}, {"pid", 1}, {"tid", track}, {"args", {{"name", name}}}};
}

Json event_of(const Slice& slice, size_t track) {
  const TracedKernel& kernel = *slice.kernel;
  Json details = Json::object();
  const auto show = [&](const char* key, const auto& field) {
    if (Json value = json_of(field); !value.is_null()) details[key] = std::move(value);
  };
  show("site", kernel.site);
  show("variant", kernel.variant);
  show("kernel", kernel.name);
  show("grid", kernel.grid);
  show("block", kernel.block);
  show("registers", kernel.registers);
  show("shared_bytes", kernel.shared_bytes);
  show("limiter", kernel.limiter);
  show("theoretical_occupancy", kernel.theoretical_occupancy);
  show("achieved_occupancy", kernel.achieved_occupancy);
  return {{"ph", "X"},
          {"name", kernel.site.empty() ? kernel.name : kernel.site},
          {"pid", 1},
          {"tid", track},
          {"ts", slice.start / 1e3},
          {"dur", (slice.end - slice.start) / 1e3},
          {"args", details}};
}

}  // namespace

Json trace_of(Database& database, int64_t run) {
  const std::vector<TracedKernel> kernels = traced_kernels(database, run);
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
