#include "tuner/jobs/site_changes.hpp"

#include <algorithm>
#include <cmath>

namespace abba::tuner {
namespace {

using results::Change;
using results::SiteChange;
using Kernels = std::vector<sdk::KernelProfile>;

constexpr int64_t kMostRounds = 20;
// Below these, two processes of one build differ too.
constexpr double kLeastChangeOfTime = 0.02, kLeastChangeOfOccupancy = 0.05;

// In one step; zero if any kernel's time is unknown.
double seconds_of(const Kernels& kernels) {
  double sum = 0;
  for (const sdk::KernelProfile& kernel : kernels) {
    if (!kernel.seconds) return 0;
    sum += *kernel.seconds * static_cast<double>(kernel.launches.value_or(1));
  }
  return sum;
}

template <class T>
std::vector<T> each(const Kernels& kernels, std::optional<T> sdk::KernelProfile::*field) {
  std::vector<T> values;
  for (const sdk::KernelProfile& kernel : kernels) {
    if (const std::optional<T>& value = kernel.*field) values.push_back(*value);
  }
  return values;
}

// What is unknown on either side has not changed.
template <class T>
bool differ(const std::vector<T>& a, const std::vector<T>& b, double by_more_than = 0) {
  const auto close = [&](T x, T y) { return static_cast<double>(std::abs(x - y)) <= by_more_than; };
  return !a.empty() && !b.empty() && !std::ranges::equal(a, b, close);
}

}  // namespace

std::optional<std::string> SiteChanges::profile(const Deadline& deadline) {
  if (deadline.passed()) return "the budget was spent";
  try {
    do {
      Round round;
      for (const size_t side : {rounds_.size() % 2, 1 - rounds_.size() % 2}) {
        const Arm& arm = subjects_[side].arm;
        for (sdk::KernelProfile& kernel :
             RestartableWorker::Instance(arm.target.worker, arm.plan).profile()) {
          kernel.spans.clear();
          if (!kernel.site.empty()) round[side][kernel.site].push_back(kernel);
        }
        if (round[side].empty()) throw std::runtime_error("the worker ties no kernel to a site");
      }
      rounds_.push_back(std::move(round));
    } while (std::ssize(rounds_) < kMostRounds && in_doubt() && !deadline.passed());
  } catch (const Interrupted&) {
    throw;
  } catch (const std::runtime_error& error) {
    if (rounds_.empty()) return error.what();
  }
  return std::nullopt;
}

std::set<std::string> SiteChanges::sites() const {
  std::set<std::string> sites;
  for (size_t side = 0; side < subjects_.size(); ++side) {
    for (const auto& [site, variant] : subjects_[side].arm.plan) {
      if (!subjects_[side].idle_sites.contains(site)) sites.insert(site);
    }
    if (rounds_.empty()) continue;
    for (const auto& [site, kernels] : rounds_.front()[side]) sites.insert(site);
  }
  return sites;
}

std::optional<Summary> SiteChanges::log_speedups_at(const std::string& site) const {
  std::vector<double> ratios;
  for (const auto& [a, b] : rounds_) {
    if (!a.contains(site) || !b.contains(site)) continue;
    const double ratio = std::log(seconds_of(a.at(site)) / seconds_of(b.at(site)));
    if (std::isfinite(ratio)) ratios.push_back(ratio);
  }
  return ratios.empty() ? std::nullopt : std::optional(summarize(ratios));
}

// Wide enough to hold at all sites at once.
Speedup SiteChanges::interval_of(const Summary& summary) const {
  const double alpha = kAlpha / static_cast<double>(rounds_.front()[0].size());
  const double half = half_width(summary.count, summary.deviation, alpha);
  return {std::exp(summary.mean), std::exp(summary.mean - half), std::exp(summary.mean + half)};
}

// Whether the time at stake could explain a good part of a verdict.
bool SiteChanges::matters(const SiteChange& change) const {
  double step = 0;
  for (const auto& [site, kernels] : rounds_.front()[0]) step += seconds_of(kernels);
  return std::abs(change.seconds_lost()) > step * threshold_ / 2;
}

bool SiteChanges::in_doubt() const {
  return std::ranges::any_of(sites(), [&](const std::string& site) {
    const SiteChange change = change_at(site);
    std::optional<Summary> summary = log_speedups_at(site);
    if (!summary || change.changed.contains(Change::kTime) || !matters(change)) return false;
    summary->count = kMostRounds;
    const Status outlook = verdict_of(interval_of(*summary), kLeastChangeOfTime);
    const bool early =
        std::ssize(rounds_) < kMostRounds / 2;  // One wild profile hides the outlook.
    return outlook == Status::kFaster || outlook == Status::kSlower ||
           (early && outlook == Status::kInconclusive);
  });
}

SiteChange SiteChanges::change_at(const std::string& site) const {
  SiteChange change{site};
  std::array<std::string, 2> fingerprints;
  for (size_t side = 0; side < subjects_.size(); ++side) {
    const Arm& arm = subjects_[side].arm;
    results::SiteState& state = side == 0 ? change.a : change.b;
    if (const auto choice = arm.plan.find(site);
        choice != arm.plan.end() && !subjects_[side].idle_sites.contains(site)) {
      state.variant = choice->second;
      const sdk::Site& described = site_named(arm.target.worker.description(), site);
      fingerprints[side] = variant_named(described, state.variant).fingerprint;
    }
    std::vector<double> seconds;
    for (const Round& round : rounds_) {
      const auto found = round[side].find(site);
      if (found == round[side].end()) continue;
      const Kernels& kernels = found->second;
      if (seconds_of(kernels) > 0) seconds.push_back(seconds_of(kernels));
      state.registers = each(kernels, &sdk::KernelProfile::registers);
      state.theoretical_occupancy = each(kernels, &sdk::KernelProfile::theoretical_occupancy);
      state.achieved_occupancy = each(kernels, &sdk::KernelProfile::achieved_occupancy);
    }
    if (!seconds.empty()) state.seconds = median(seconds);
  }
  if (const auto summary = log_speedups_at(site)) change.speedup = interval_of(*summary);

  const results::SiteState &a = change.a, &b = change.b;
  const auto mark = [&](Change what, bool changed) {
    if (changed) change.changed.insert(what);
  };
  const Status verdict =
      change.speedup ? verdict_of(*change.speedup, kLeastChangeOfTime) : Status::kInconclusive;
  mark(Change::kVariant, a.variant != b.variant);
  mark(Change::kCode, a.variant == b.variant && !fingerprints[0].empty() &&
                          !fingerprints[1].empty() && fingerprints[0] != fingerprints[1]);
  // A kernel that has come or gone needs no interval.
  mark(Change::kTime, (verdict == Status::kFaster || verdict == Status::kSlower ||
                       a.seconds.has_value() != b.seconds.has_value()) &&
                          matters(change));
  mark(Change::kRegisters, differ(a.registers, b.registers));
  mark(Change::kOccupancy,
       differ(a.theoretical_occupancy, b.theoretical_occupancy) ||
           differ(a.achieved_occupancy, b.achieved_occupancy, kLeastChangeOfOccupancy));
  return change;
}

std::vector<SiteChange> SiteChanges::changes() const {
  std::vector<SiteChange> changes;
  for (const std::string& site : sites()) {
    if (SiteChange change = change_at(site); !change.changed.empty()) changes.push_back(change);
  }
  std::ranges::stable_sort(changes, std::greater(), &SiteChange::seconds_lost);
  return changes;
}

}  // namespace abba::tuner
