#include "tuner/measure/plan_profile.hpp"

#include <fmt/format.h>

namespace abba::tuner {
namespace {

// Records the kernels of variants that have none yet, and returns the plan's idle sites.
std::set<std::string> profile_plan(Station& station, const Plan& plan) {
  Rig::Instance instance(station.rig, plan);
  std::vector<sdk::KernelProfile> kernels = instance.profile();
  for (sdk::KernelProfile& kernel : kernels) kernel.spans.clear();  // A tune has no use for them.
  station.log.add_kernels(plan, kernels);
  return instance.idle_sites();
}

// Variants that cannot run together, or that make one another idle, are split up.
void profile_round(Station& station, const Plan& base, const Plan& round,
                   const Deadline& deadline) {
  if (round.empty() || deadline.passed()) return;
  Plan missed = round;
  try {
    const std::set<std::string> idle = profile_plan(station, with(base, round));
    std::erase_if(missed, [&](const auto& choice) { return !idle.contains(choice.first); });
  } catch (const Fault& fault) {
    if (round.size() == 1) {
      station.rig.host().say(fmt::format("no profile of {} {}: {}", round.begin()->first,
                                         round.begin()->second, fault.what()));
    }
  }
  if (missed.size() < round.size()) return profile_round(station, base, missed, deadline);
  if (round.size() == 1) return;
  const auto middle = std::next(round.begin(), std::ssize(round) / 2);
  profile_round(station, base, {round.begin(), middle}, deadline);
  profile_round(station, base, {middle, round.end()}, deadline);
}

}  // namespace

std::map<std::string, double> profile_shares(Station& station, const Plan& plan) {
  if (station.log.profiled().empty()) {
    try {
      profile_plan(station, plan);
      station.rig.stop();
    } catch (const Fault& fault) {
      if (fault.refusal() == sdk::FailureKind::kUnsupported) return {};
      station.rig.host().say(fmt::format("no profile: {}", fault.what()));
      station.rig.stop();
    }
  }
  std::map<std::string, double> shares;
  double total = 0;
  for (const auto& [key, seconds] : station.log.profiled()) {
    const auto choice = plan.find(key.first);
    if (!seconds || !(*seconds > 0) || (choice != plan.end() && choice->second != key.second)) {
      continue;
    }
    total += shares[key.first] = *seconds;
  }
  for (auto& [site, share] : shares) share /= total;
  return shares;
}

void profile_variants(Station& station, std::span<const ProfileRequest> requests,
                      const Deadline& deadline) {
  for (const auto& [base, variants] : requests) {
    const auto known = station.log.profiled();
    std::vector<Plan> rounds;
    for (const auto& [site, names] : variants) {
      size_t round = 0;
      for (const std::string& variant : names) {
        if (known.contains({site, variant})) continue;
        if (round == rounds.size()) rounds.emplace_back();
        rounds[round++][site] = variant;
      }
    }
    for (const Plan& round : rounds) profile_round(station, base, round, deadline);
  }
  station.rig.stop();
}

}  // namespace abba::tuner
