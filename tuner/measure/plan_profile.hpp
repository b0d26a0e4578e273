#pragma once

// A profiler can disturb later timing in its process, so a worker must end before it is timed
// again. profile_shares() and profile_variants() see to that.

#include "tuner/measure/comparison.hpp"

namespace abba::tuner {

// Each site's share of a step under `plan`. Empty if the worker does not profile.
std::map<std::string, double> profile_shares(Target& target, const Plan& plan);

struct WholeProfile {
  sdk::Timing timing;  // The median of a few runs before the profiler.
  std::vector<sdk::KernelProfile> kernels;
};

WholeProfile profile_whole(RestartableWorker& worker, const Plan& plan);
// Records that, as the picture of a tune's step. A fault only leaves the tune without one.
void profile_chosen_plan(Target& target, const Plan& plan);

struct ProfileRequest {
  Plan base;
  std::map<std::string, std::vector<std::string>> variants;  // By site.
};

// Covers the variants in few plans: each round gives every site of the base its next one.
void profile_variants(Target& target, std::span<const ProfileRequest> requests,
                      const Deadline& deadline);

}  // namespace abba::tuner
