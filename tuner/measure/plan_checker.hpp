#pragma once

// Whether a plan computes the right thing, and whether its bits are allowed.

#include "tuner/measure/comparison.hpp"

namespace abba::tuner {

using results::BitsPolicy;
using results::Inspection;
using results::Objection;

// Verifies a fresh instance twice, and records it. A worker that refuses is at fault only if bits
// are `required`, and not ignored.
Inspection inspect(Target& target, const Plan& plan, BitsPolicy policy, bool required);

// A fault, a NaN, an error beyond tolerance or, unless bits are ignored, unstable bits.
std::optional<Objection> defect_of(const Inspection& inspection, BitsPolicy policy);

// Unknown if either is empty.
std::optional<bool> same_hash(const std::string& a, const std::string& b);

struct Candidate {
  Plan plan;
  Inspection inspection;

  const std::string& bits() const { return inspection.verification.bits; }
};

// Judges the plans of a tune against its baseline.
class PlanChecker {
 public:
  // Throws if the baseline faults, is wrong, or has no stable bits for the policy to go by.
  PlanChecker(Target& target, const Plan& baseline, BitsPolicy policy);

  BitsPolicy policy() const { return policy_; }
  const Candidate& baseline() const { return baseline_; }

  Candidate examine(const Plan& plan, const std::string& expected_bits);
  // Why `candidate` may not take the place of `incumbent`.
  std::optional<Objection> objection_to(const Candidate& candidate,
                                        const Candidate& incumbent) const;
  // Unknown when bits are ignored. Plans of different classes must also agree in a longer decode,
  // and it is unknown if that cannot be run.
  std::optional<bool> bit_exact(const Candidate& a, const Candidate& b) const;

 private:
  bool promises_same_bits(const Candidate& a, const Candidate& b) const;
  std::optional<std::string> other_class(const Candidate& candidate, const Candidate& base) const;

  Target& target_;
  BitsPolicy policy_;
  Candidate baseline_;
  mutable std::map<std::set<Plan>, std::optional<bool>> same_at_length_;
};

}  // namespace abba::tuner
