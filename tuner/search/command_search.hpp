#pragma once

#include "results/store/command_tunes.hpp"
#include "tuner/search/fallbacks.hpp"
#include "tuner/search/figure_limit.hpp"
#include "tuner/search/search.hpp"
#include "tuner/search/single_runs.hpp"

namespace abba::tuner {

// The search of a command, whose every run is a process (docs/tuning-commands.md). It runs each
// setting once, and then again those that could be the best. Only the leader is compared in pairs.
class CommandSearch {
 public:
  CommandSearch(Target& target, PlanChecker& checker, Scoreboard& board, SearchRules rules,
                std::vector<FigureLimit> limits, const Candidate& start, Deadline deadline);

  // If that stopped early, only the best of what it tried is tried again.
  void go_on_from_the_last_tune();
  results::Ending run();
  // The start, unless another setting is worth confirming.
  const Candidate& leader() const { return leader_; }
  // As FinalComparisons::confirm().
  void confirm(Fallbacks& plans, results::Tuning& tuning);

 private:
  struct Entrant {
    std::string variant;
    Candidate candidate;
    SingleRuns runs;
    std::optional<Objection> objection;

    bool may_be_chosen() const { return !objection && !runs.fault(); }
    double speed() const { return runs.speed().mean; }
  };

  // The spread of single runs, pooled over the settings.
  struct Noise {
    int64_t freedom = 0;
    double deviation = 0;

    // How many standard errors a gap may be, and yet be chance.
    double reach() const;
  };

  static constexpr int64_t kRunsInAReplicate = 4, kLeastToConfirm = 4;  // Runs of each side.

  // command_search.cpp
  Entrant& entrant_for(const Candidate& candidate);
  Entrant* try_once(const std::string& variant);
  void add_run(Entrant& entrant);
  void say_how_long(int64_t untried) const;
  void report_progress(const std::string& doing, double seconds_left) const;
  void try_each_once();
  void measure_noise();
  double error_between(const Entrant& a, const Entrant& b) const;
  const FigureLimit* broken_limit(const Entrant& entrant, double standard_errors) const;
  Entrant& best();
  std::vector<Entrant*> contenders(int64_t round);
  void narrow_down();
  Speedup speedup_of(const Entrant& entrant) const;
  void record(const Entrant& entrant, const Entrant& best);
  void choose();

  double seconds_alone(const std::string& variant, int64_t runs) const;
  double seconds_paired(const std::string& a, const std::string& b, int64_t replicates) const;
  bool fits(double seconds, double reserve = 0) const;

  // command_confirmation.cpp
  bool has_time_for_a_replicate(const Candidate& a, const Candidate& b) const;
  Comparison race_to_confirm(const Candidate& start, const std::string& name,
                             const Candidate& chosen);
  const FigureLimit* broken_limit(const Comparison& comparison, Side side) const;
  std::string objection_to(const Comparison& confirmation, const Candidate& chosen);
  void put_headline(int64_t comparison, const Candidate& chosen, results::Tuning& tuning);

  Target& target_;
  PlanChecker& checker_;
  Scoreboard& board_;
  SearchRules rules_;
  std::vector<FigureLimit> limits_;
  Deadline deadline_;
  double started_;
  const sdk::Site& site_;
  std::deque<Entrant> entrants_;  // The start is the first.
  Candidate leader_;
  std::vector<results::EarlierTrial> earlier_;
  Noise noise_;
  std::vector<Noise> noise_of_limits_;
  results::Ending ending_ = results::Ending::kConverged;
};

}  // namespace abba::tuner
