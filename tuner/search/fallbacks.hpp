#pragma once

#include "tuner/search/scoreboard.hpp"

namespace abba::tuner {

// The plans that a tune can end with: what its search found, then what it started from, and last
// the baseline with the pins. Keeps the scoreboard in step as one gives way to the next.
class Fallbacks {
 public:
  Fallbacks(Target& target, PlanChecker& checker, Scoreboard& board, Candidate found,
            Candidate start, Plan last_resort);

  const Candidate& chosen() const { return chosen_; }
  const Candidate& start() const { return start_; }
  // Why the search's plan was given up; empty if it stands.
  const std::string& restored() const { return restored_; }

  void restore_start(const std::string& why);
  // Gives up any plan that has crashed or hung in this run, even once, and says whether there was
  // one. Throws if the last resort has too.
  bool drop_faulted();

 private:
  std::optional<results::ArmFault> fault_of(const Plan& plan);
  Candidate examine_last_resort();
  void blame(const results::ArmFault& fault);

  Target& target_;
  PlanChecker& checker_;
  Scoreboard& board_;
  Candidate chosen_, start_;
  Plan last_resort_;
  std::string restored_;
};

}  // namespace abba::tuner
