#pragma once

// Proposals that change several sites at once, for gains that no single site shows.

#include "tuner/search/scoreboard.hpp"

namespace abba::tuner {

inline constexpr int64_t kMostBundles = 32;

// The variants that a site could still take, the most promising first.
struct SiteOptions {
  struct Option {
    std::string variant;
    Summary gain;  // Over the incumbent; empty if it could not run alone.
  };
  std::string site, incumbent;
  std::vector<Option> options;
  bool idle = false;
  std::vector<Plan> activated;  // If idle: each of its variants, with a change that gives it work.
};
using Options = std::vector<SiteOptions>;  // The costliest site first.

struct Bundle {
  std::string title;
  Plan changes;
};

SiteOptions options_at(const std::string& site, const Scoreboard::Entries& entries,
                       const std::string& incumbent);

// Each site's best option, where that looks like a gain.
Plan small_gains(const Options& options);

// Whole `plans`; idle sites given work; one variant at every site that has it; and pairs of
// runners-up.
std::vector<Bundle> interacting(const Options& options, const std::map<std::string, Plan>& plans);

}  // namespace abba::tuner
