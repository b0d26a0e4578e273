#pragma once

// A profiler can disturb later timing in its process, so both functions end the worker they used.

#include "tuner/measure/comparison.hpp"

namespace abba::tuner {

// Each site's share of a step under `plan`. Empty if the worker does not profile.
std::map<std::string, double> profile_shares(Target& target, const Plan& plan);

struct ProfileRequest {
  Plan base;
  std::map<std::string, std::vector<std::string>> variants;  // By site.
};

// Covers the variants in few plans: each round gives every site of the base its next one.
void profile_variants(Target& target, std::span<const ProfileRequest> requests,
                      const Deadline& deadline);

}  // namespace abba::tuner
