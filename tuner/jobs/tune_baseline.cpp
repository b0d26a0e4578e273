#include "tuner/jobs/tune_baseline.hpp"

#include <fmt/format.h>

namespace abba::tuner {
namespace {

// Why the former default is the baseline; empty if it is not.
std::string why_former_default(const TuneRequest& request, const sdk::Description& description,
                               results::CellLog& cell, const Plan& from_start) {
  // Under another policy they may be of any class, and so say nothing of the baseline.
  if (request.bits == results::BitsPolicy::kKeep) {
    if (const auto former = has_former_class(description, with(from_start, request.pins))) {
      return *former ? "--start or --pin is in its numerics class" : "";
    }
  }
  if (request.fresh) return "";
  Plan last = cell.last_baseline();
  if (last.empty()) last = request.last_baseline;
  return has_former_class(description, last).value_or(false)
             ? "the last tune had it; --fresh moves to today's default"
             : "";
}

}  // namespace

TunePlans settle_baseline(const TuneRequest& request, RestartableWorker& worker,
                          results::CellLog& cell, const Plan& baseline,
                          const std::optional<ResolvedPlan>& start) {
  const sdk::Description& description = worker.description();
  TunePlans plans{request.baseline, baseline};
  Plan from_start;
  if (start) {
    plans.start = from_start = start->plan;
    for (const std::string& site : start->left_open) from_start.erase(site);
  }
  if (request.baseline == "default" && description.plans.contains(sdk::kFormerDefault)) {
    const std::string why = why_former_default(request, description, cell, from_start);
    if (!why.empty()) {
      worker.host().say(fmt::format("the baseline is {}, as {}", sdk::kFormerDefault, why));
      plans.baseline_name = sdk::kFormerDefault;
      plans.baseline = with(baseline, description.plans.at(sdk::kFormerDefault));
    }
  }
  if (start && plans.baseline_name == sdk::kFormerDefault) {
    plans.start = with(plans.baseline, from_start);
  }
  return plans;
}

}  // namespace abba::tuner
