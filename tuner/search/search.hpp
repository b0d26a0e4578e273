#pragma once

#include "tuner/search/scoreboard.hpp"
#include "tuner/search/strategy.hpp"

namespace abba::tuner {

struct SearchRules {
  // The sites that may change, costliest first, each with its share of a step where that is known.
  std::vector<std::pair<std::string, std::optional<double>>> sites;
  Plan stored;  // Choices of an earlier tune, which take twice the threshold to displace.
  double threshold = 0;
  std::optional<int64_t> max_variants;
  uint64_t seed = 0;
  StrategyFactory strategy = exhaustive_strategy;
  // At a large site, only a part of the variants get a look, and only the best few of those race.
  bool brief = false;
};

// Improves a plan site by site, and then by bundles of sites, until nothing beats it.
class Search {
 public:
  Search(Target& target, PlanChecker& checker, Scoreboard& board, SearchRules rules,
         Candidate start, Deadline deadline);

  results::Ending run();
  const Candidate& incumbent() const { return incumbent_; }
  // For a site that was idle, a change to another site that gave it work.
  const std::map<std::string, Plan>& activations() const { return activations_; }

 private:
  enum class Gains { kAddUp, kInteract };  // Those of a bundle's members.

  struct Challenger {
    std::string variant;
    Comparison comparison;
    std::optional<Candidate> examined;
    std::optional<Objection> objection;
    bool revisit = false;  // It already has an interval, so one poor replicate ends this look.

    bool can_run() const {
      return !comparison.fault() && (!objection || objection->status == Status::kChangesBits);
    }
  };

  // search.cpp
  bool out_of_time();
  void report_progress(const std::string& doing);
  Race race_for(const Plan& changes) const;
  // Whether `contender` wins, and still does after a close look. Past `soft_deadline`, only one
  // with a clear lead races on.
  bool race(Comparison& comparison, const Race& rules, std::optional<Deadline> soft_deadline = {},
            Side contender = Side::kB);
  bool is_tiny(const std::string& site) const;
  void adopt(Candidate winner, const Comparison& comparison, const std::string& reason);

  // bundle_races.cpp
  Comparison compare_with_incumbent(const std::string& title, const Plan& plan);
  bool adopt_bundle(const std::string& title, const Plan& plan, const Comparison& comparison);
  bool earns_its_place(const Candidate& bundle, const std::string& site);
  bool try_bundle(const std::string& title, const Plan& proposal, Gains gains);
  bool try_bundles(bool all_kinds);
  void try_default_plan();

  // site_races.cpp
  void race_site(const sdk::Site& site, std::optional<double> share);
  std::vector<Challenger> screen(const sdk::Site& site);
  std::optional<Challenger> screen_one(const std::string& site, const std::string& variant);
  bool is_slow_to_warm_up(Challenger& challenger);
  bool passes_second_check(Challenger& challenger);
  void record(const std::string& site, const Challenger& challenger, bool dropped = false);

  Target& target_;
  PlanChecker& checker_;
  Scoreboard& board_;
  SearchRules rules_;
  Candidate incumbent_;
  Deadline deadline_;
  int64_t challengers_;
  double alpha_;
  std::map<std::string, Plan> activations_;
  std::set<std::pair<std::string, std::string>> not_shown_to_help_;  // Sites and variants.
  std::set<std::string> up_to_date_;  // Sites that need no new race against this incumbent.
  int64_t adoptions_ = 0;
  int64_t variants_tried_ = 0;  // Counts towards max_variants.
  int64_t variants_raced_ = 0;  // In any pass.
  bool cut_short_ = false;      // The budget kept some variant from getting a look.
  results::Ending ending_ = results::Ending::kConverged;
};

}  // namespace abba::tuner
