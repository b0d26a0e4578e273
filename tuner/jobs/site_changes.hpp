#pragma once

// Which sites differ between two arms: a diagnosis, which never decides a verdict.

#include "results/store/comparison_records.hpp"
#include "tuner/measure/comparison.hpp"

namespace abba::tuner {

class SiteChanges {
 public:
  struct Subject {
    const Arm& arm;
    const std::set<std::string>& idle_sites;
  };

  // `threshold` is the comparison's.
  SiteChanges(const Subject& a, const Subject& b, double threshold)
      : subjects_{a, b}, threshold_(threshold) {}

  // Profiles fresh instances in A/B/B/A order, for as long as a site's time is in doubt. Returns
  // why there is no profile, if there is none. The workers are unfit for timing afterwards.
  std::optional<std::string> profile(const Deadline& deadline);
  // The largest loss of time comes first. Without profiles, only variants and code can differ.
  std::vector<results::SiteChange> changes() const;

 private:
  using Profile = std::map<std::string, std::vector<sdk::KernelProfile>>;  // By site or chain.
  using Round = std::array<Profile, 2>;

  std::set<std::string> sites() const;
  results::SiteChange change_at(const std::string& site) const;
  std::optional<Summary> log_speedups_at(const std::string& site) const;
  Speedup interval_of(const Summary& summary) const;
  bool matters(const results::SiteChange& change) const;
  bool in_doubt() const;

  std::array<Subject, 2> subjects_;
  double threshold_;
  std::vector<Round> rounds_;
};

}  // namespace abba::tuner
