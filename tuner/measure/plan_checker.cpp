#include "tuner/measure/plan_checker.hpp"

#include <fmt/format.h>

#include "tuner/measure/longer_decode.hpp"

namespace abba::tuner {
namespace {

// Bits other than `expected` are verified twice, to tell a reordering from a race. With `verifying`
// off, this only learns which sites are idle.
Inspection inspect_now(RestartableWorker& worker, const Plan& plan, const std::string& expected,
                       bool verifying, bool may_lack_bits) {
  Inspection inspection;
  bool prepared = false;
  try {
    RestartableWorker::Instance instance(worker, plan);
    prepared = true;
    inspection.idle_sites = instance.idle_sites();
    if (!verifying) return inspection;
    inspection.verification = instance.verify();
    if (!inspection.verification.failure.empty()) {
      inspection.fault = Objection{Status::kWrong, inspection.verification.failure};
      worker.stop();  // It may have written over the shared weights.
    } else if (inspection.verification.bits != expected) {
      inspection.stable = instance.verify().bits == inspection.verification.bits;
    }
  } catch (const Fault& fault) {
    if (!(prepared && may_lack_bits && fault.refusal())) {
      inspection.fault = fault.objection();
    } else if (fault.refusal() != sdk::FailureKind::kUnsupported) {
      worker.host().say(fmt::format("the worker refused to verify: {}", fault.what()));
    }
  }
  return inspection;
}

Inspection recall_or(Target& target, const Plan& plan, const std::function<Inspection()>& make) {
  const int64_t plan_id = target.log.plan_id(plan);
  if (auto recalled = target.log.run().recall_inspection(plan_id)) return *recalled;
  Inspection inspection = make();
  target.log.run().add_inspection(plan_id, inspection);
  // A kernel that computes the wrong thing may also have written over the shared weights.
  if (!inspection.fault && defect_of(inspection, BitsPolicy::kIgnore)) target.worker.stop();
  return inspection;
}

}  // namespace

Inspection inspect(Target& target, const Plan& plan, BitsPolicy policy, bool required) {
  const bool ignored = policy == BitsPolicy::kIgnore;
  // What ended an earlier attempt is not taken on trust: the engine may have been mended since.
  while (auto recalled = target.log.run().recall_inspection(target.log.plan_id(plan))) {
    const bool has_bits = ignored || !recalled->verification.bits.empty();
    if (has_bits && !defect_of(*recalled, policy)) return *recalled;
  }
  return recall_or(target, plan, [&] {
    return inspect_now(target.worker, plan, "", true, ignored || !required);
  });
}

std::optional<Objection> defect_of(const Inspection& inspection, BitsPolicy policy) {
  const sdk::Verification& verification = inspection.verification;
  if (inspection.fault) return inspection.fault;
  if (verification.finite == false) return Objection{Status::kWrong, "its output is not finite"};
  if (const double used = verification.tolerance_used.value_or(0); !(used <= 1)) {
    return Objection{Status::kWrong, fmt::format("its error is {:.3g} times the tolerance", used)};
  }
  if (policy != BitsPolicy::kIgnore && inspection.stable == false) {
    return Objection{Status::kWrong, "its bits differ from one run to the next"};
  }
  return std::nullopt;
}

std::optional<bool> same_hash(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() ? std::nullopt : std::optional(a == b);
}

PlanChecker::PlanChecker(Target& target, const Plan& baseline, BitsPolicy policy)
    : target_(target), policy_(policy) {
  baseline_ = {baseline, inspect(target, baseline, policy, /*required=*/false)};
  if (const auto& fault = baseline_.inspection.fault) {
    throw Fault(fault->status, "could not verify the baseline: " + fault->why);
  }
  if (const auto defect = defect_of(baseline_.inspection, policy)) {
    const bool only_unstable = !defect_of(baseline_.inspection, BitsPolicy::kIgnore);
    throw GateFailed(fmt::format("the baseline is wrong: {}{}", defect->why,
                                 only_unstable ? "; --bits ignore tunes it unchecked" : ""));
  }
  if (baseline_.bits().empty() && policy != BitsPolicy::kIgnore) {
    throw std::invalid_argument("the worker reports no bits; --bits ignore tunes it unchecked");
  }
}

Candidate PlanChecker::examine(const Plan& plan, const std::string& expected_bits) {
  return {plan, recall_or(target_, plan, [&] {
            return inspect_now(target_.worker, plan, expected_bits, !baseline_.bits().empty(),
                               /*may_lack_bits=*/false);
          })};
}

bool PlanChecker::promises_same_bits(const Candidate& a, const Candidate& b) const {
  if (a.inspection.idle_sites != b.inspection.idle_sites) return false;
  const sdk::Description& description = target_.worker.description();
  for (const auto& [site, variant] : difference(a.plan, b.plan)) {
    const std::string& numerics = numerics_of(description, site, variant);
    if (numerics.empty() || numerics != numerics_of(description, site, b.plan.at(site))) {
      return false;
    }
  }
  return true;
}

// A class other than the base's could change bits on other inputs, even if this hash agrees.
std::optional<std::string> PlanChecker::other_class(const Candidate& candidate,
                                                    const Candidate& base) const {
  const sdk::Description& description = target_.worker.description();
  for (const auto& [site, variant] : difference(candidate.plan, base.plan)) {
    const std::string& mine = numerics_of(description, site, variant);
    const std::string& wanted = numerics_of(description, site, base.plan.at(site));
    if (!mine.empty() && !wanted.empty() && mine != wanted &&
        !candidate.inspection.idle_sites.contains(site)) {
      return fmt::format("class {}, not {}", mine, wanted);
    }
  }
  return std::nullopt;
}

std::optional<Objection> PlanChecker::objection_to(const Candidate& candidate,
                                                   const Candidate& incumbent) const {
  if (auto defect = defect_of(candidate.inspection, policy_)) return defect;
  if (policy_ == BitsPolicy::kIgnore) return std::nullopt;
  const auto changes_bits = [](const std::string& why) {
    return Objection{Status::kChangesBits, why};
  };
  if (candidate.bits() != incumbent.bits() && promises_same_bits(candidate, incumbent)) {
    return changes_bits("breaks the promise of its numerics class");
  }
  const bool exact = candidate.bits() == baseline_.bits();
  if (policy_ == BitsPolicy::kKeep) {
    if (const auto why = other_class(candidate, baseline_)) return changes_bits(*why);
    if (!exact) return changes_bits("not the baseline's bits");
  } else if (!exact && !candidate.inspection.verification.tolerance_used) {
    return changes_bits("other bits, and no reference to show them within tolerance");
  }
  return std::nullopt;
}

std::optional<bool> PlanChecker::bit_exact(const Candidate& a, const Candidate& b) const {
  if (policy_ == BitsPolicy::kIgnore) return std::nullopt;
  const std::optional<bool> same = same_hash(a.bits(), b.bits());
  if (same != true || !other_class(a, b)) return same;
  const std::set<Plan> plans{a.plan, b.plan};
  if (!same_at_length_.contains(plans)) {
    const LongerDecode longer = decode_longer({target_, a.plan}, {target_, b.plan});
    same_at_length_[plans] = longer.why_not_run ? std::nullopt : std::optional(!longer.bits_differ);
  }
  return same_at_length_.at(plans);
}

}  // namespace abba::tuner
