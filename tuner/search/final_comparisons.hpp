#pragma once

// What a tune measures after its search, each on fresh samples and while the budget lasts.

#include "tuner/measure/plan_profile.hpp"
#include "tuner/search/fallbacks.hpp"

namespace abba::tuner {

// The share of a tune's time that has usually passed by then.
inline constexpr double kDoneAfterSearch = 0.75, kDoneAfterConfirmation = 0.82,
                        kDoneAfterQuestions = 0.92;

struct FinalComparisons {
  Target& target;
  PlanChecker& checker;
  Scoreboard& board;
  double threshold = 0;
  Deadline deadline;
  std::vector<ProfileRequest> to_profile;  // Variants timed on a plan other than the chosen one.

  // Restores the start unless the chosen plan beats it again, and fills in the tuning's figures
  // against the baseline. Throws a Fault if the plan that remains cannot be measured.
  void confirm(Fallbacks& plans, results::Tuning& tuning);

  void compare_with_named_plans(const Candidate& chosen, const std::string& baseline_name,
                                std::span<const std::string> skipped);
  void answer_questions(std::span<const sdk::Question> questions, const Candidate& chosen);
  // Gives the variants of an idle site their intervals, on the plan that `activation` makes of it.
  void try_idle_site(const sdk::Site& site, const Candidate& chosen, const Plan& activation);
  void report_class_winners(const Candidate& chosen);

 private:
  void answer(const sdk::Question& question, const Candidate& chosen);
};

}  // namespace abba::tuner
