#include "tuner/measure/plan_profile.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace abba::tuner {
namespace {

// Records the kernels of variants that have none yet, and returns the plan's idle sites.
std::set<std::string> profile_plan(Target& target, const Plan& plan) {
  RestartableWorker::Instance instance(target.worker, plan);
  std::vector<sdk::KernelProfile> kernels = instance.profile();
  for (sdk::KernelProfile& kernel : kernels) kernel.spans.clear();  // A tune has no use for them.
  target.log.add_kernels(plan, kernels);
  return instance.idle_sites();
}

// Variants that cannot run together, or that make one another idle, are split up.
void profile_round(Target& target, const Plan& base, const Plan& round, const Deadline& deadline) {
  if (round.empty() || deadline.passed()) return;
  Plan missed = round;
  try {
    const std::set<std::string> idle = profile_plan(target, with(base, round));
    std::erase_if(missed, [&](const auto& choice) { return !idle.contains(choice.first); });
  } catch (const Fault& fault) {
    if (round.size() == 1) {
      target.worker.host().say(fmt::format("no profile of {} {}: {}", round.begin()->first,
                                           round.begin()->second, fault.what()));
    }
  }
  if (missed.size() < round.size()) return profile_round(target, base, missed, deadline);
  if (round.size() == 1) return;
  const auto middle = std::next(round.begin(), std::ssize(round) / 2);
  profile_round(target, base, {round.begin(), middle}, deadline);
  profile_round(target, base, {middle, round.end()}, deadline);
}

}  // namespace

std::map<std::string, double> profile_shares(Target& target, const Plan& plan) {
  if (target.log.profiled().empty()) {
    try {
      profile_plan(target, plan);
      target.worker.stop();
    } catch (const Fault& fault) {
      if (fault.refusal() == sdk::FailureKind::kUnsupported) return {};
      target.worker.host().say(fmt::format("no profile: {}", fault.what()));
      target.worker.stop();
    }
  }
  std::map<std::string, double> shares;
  double total = 0;
  for (const auto& [key, seconds] : target.log.profiled()) {
    const auto choice = plan.find(key.first);
    if (!seconds || !(*seconds > 0) || (choice != plan.end() && choice->second != key.second)) {
      continue;
    }
    total += shares[key.first] = *seconds;
  }
  for (auto& [site, share] : shares) share /= total;
  return shares;
}

WholeProfile profile_whole(RestartableWorker& worker, const Plan& plan) {
  RestartableWorker::Instance instance(worker, plan);
  // A command has nothing to warm up, and each of its runs is dear.
  std::vector<sdk::Timing> runs(worker.runs_afresh() ? 1 : 5);
  for (sdk::Timing& run : runs) run = instance.run();
  std::ranges::sort(runs, {}, &sdk::Timing::seconds);
  return {runs[runs.size() / 2], instance.profile()};
}

void profile_chosen_plan(Target& target, const Plan& plan) {
  try {
    auto [timing, kernels] = profile_whole(target.worker, plan);
    for (sdk::KernelProfile& kernel : kernels) kernel.spans.clear();
    target.log.put_profile(plan, timing, kernels);
  } catch (const Fault& fault) {
    target.worker.host().say(fmt::format("no profile of the tuned plan: {}", fault.what()));
  }
}

void profile_variants(Target& target, std::span<const ProfileRequest> requests,
                      const Deadline& deadline) {
  for (const auto& [base, variants] : requests) {
    const auto known = target.log.profiled();
    std::vector<Plan> rounds;
    for (const auto& [site, names] : variants) {
      size_t round = 0;
      for (const std::string& variant : names) {
        if (known.contains({site, variant})) continue;
        if (round == rounds.size()) rounds.emplace_back();
        rounds[round++][site] = variant;
      }
    }
    for (const Plan& round : rounds) profile_round(target, base, round, deadline);
  }
  target.worker.stop();
}

}  // namespace abba::tuner
