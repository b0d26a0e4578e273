#include "tuner/search/fallbacks.hpp"

namespace abba::tuner {

Fallbacks::Fallbacks(Target& target, PlanChecker& checker, Scoreboard& board, Candidate found,
                     Candidate start, Plan last_resort)
    : target_(target),
      checker_(checker),
      board_(board),
      chosen_(std::move(found)),
      start_(std::move(start)),
      last_resort_(std::move(last_resort)) {}

void Fallbacks::restore_start(const std::string& why) {
  for (const auto& [site, variant] : difference(chosen_.plan, start_.plan)) {
    results::Trial& trial = board_.site(site)[variant].trial;
    trial.status = Status::kInconclusive;
    trial.reason = "its plan was given up";
    board_.mark_chosen(site, start_.plan.at(site), "restored");
    board_.save(site);
  }
  chosen_ = start_;
  restored_ = why;
}

// Arm A is an incumbent, so its fault passes to the plans that keep all of its changes.
std::optional<results::ArmFault> Fallbacks::fault_of(const Plan& plan) {
  for (const results::ArmFault& fault : target_.log.run().crashes_and_hangs()) {
    const Plan changes = difference(fault.plan, checker_.baseline().plan);
    const bool inherited = fault.side == Side::kA && difference(changes, plan).empty();
    if (!changes.empty() && (inherited || fault.plan == plan)) return fault;
  }
  return std::nullopt;
}

Candidate Fallbacks::examine_last_resort() {
  const Candidate& baseline = checker_.baseline();
  if (last_resort_ == baseline.plan) return baseline;
  Candidate pinned = checker_.examine(last_resort_, baseline.bits());
  std::optional<Objection> objection = checker_.objection_to(pinned, baseline);
  if (const auto fault = fault_of(last_resort_)) objection = fault->objection;
  if (objection) throw std::runtime_error("could not measure the plan of --pin: " + objection->why);
  return pinned;
}

void Fallbacks::blame(const results::ArmFault& fault) {
  const Plan suspects = difference(difference(fault.plan, start_.plan), chosen_.plan);
  const Plan changes = difference(suspects, checker_.baseline().plan);
  for (const auto& [site, variant] : start_.plan) {
    for (auto& [name, entry] : board_.site(site)) {
      results::Trial& trial = entry.trial;
      if (changes.contains(site) && changes.at(site) == name) {
        trial.status = fault.objection.status;
        trial.reason = "in a plan that faulted: " + fault.objection.why;
      } else if (trial.status == fault.objection.status && trial.comparison &&
                 difference(changes, target_.log.run().plan_b_of(*trial.comparison)).empty()) {
        trial.status = Status::kInconclusive;
        trial.reason = "faulted, but so did the plan that it was tried in";
      }
    }
    board_.save(site);
  }
}

bool Fallbacks::drop_faulted() {
  const auto of_chosen = fault_of(chosen_.plan), of_start = fault_of(start_.plan);
  if (!of_chosen && !of_start) return false;
  const results::ArmFault& fault = of_start ? *of_start : *of_chosen;
  target_.worker.host().say("giving up a plan that faulted: " + fault.objection.why);
  if (of_start) start_ = examine_last_resort();
  if (of_chosen) restore_start("the plan faulted: " + of_chosen->objection.why);
  blame(fault);
  return true;
}

}  // namespace abba::tuner
