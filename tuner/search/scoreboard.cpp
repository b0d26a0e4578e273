#include "tuner/search/scoreboard.hpp"

#include <algorithm>

namespace abba::tuner {

bool Scoreboard::Entry::faulty() const {
  return trial.status == Status::kWrong || trial.status == Status::kCrashed ||
         trial.status == Status::kTimedOut;
}

bool Scoreboard::is_skipped(const std::string& site, const std::string& variant) const {
  const auto lists = [&](const auto& by_site) {
    return by_site.contains(site) && by_site.at(site).contains(variant);
  };
  return lists(skipped_) && !lists(sites_);
}

int64_t Scoreboard::count_searched(const sdk::Site& site) const {
  return std::ranges::count_if(site.variants, [&](const sdk::Variant& variant) {
    return !is_skipped(site.name, variant.name);
  });
}

void Scoreboard::mark_chosen(const std::string& site, const std::string& variant,
                             const std::string& reason) {
  results::Trial& trial = sites_[site][variant].trial;
  trial.status = Status::kChosen;
  trial.reason = reason;
}

void Scoreboard::save(const std::string& site) {
  std::map<std::string, results::Trial> trials;
  for (const auto& [variant, entry] : sites_[site]) trials[variant] = entry.trial;
  log_.put_trials(site, trials);
}

results::Trial trial_from(const Comparison& comparison, const std::string& against) {
  results::Trial trial{.against = against, .comparison = comparison.id()};
  if (const auto& fault = comparison.fault()) {
    trial.status = fault->status;
    trial.reason = fault->why;
    return trial;
  }
  const results::ComparisonResult result = comparison.result();
  if (result.replicates > 0) trial.speedup = result.speedup;
  trial.status = result.verdict;
  switch (result.verdict) {
    case Status::kFaster: trial.reason = "the gain is too small or unsure to displace it"; break;
    case Status::kSlower: trial.reason = "slower"; break;
    case Status::kSame: trial.reason = "a tie keeps the incumbent"; break;
    default:
      if (result.speedup.bounded()) {
        trial.reason = "no gain that could be proven";
      } else {
        trial.status = Status::kScreenedOut;
        trial.reason = "the budget ran out";
      }
  }
  for (const results::Note& note : comparison.notes()) {
    const bool decisive =
        note.kind == results::NoteKind::kStalls || note.kind == results::NoteKind::kCarryOver;
    if (decisive) trial.reason += "; " + note.text;
  }
  return trial;
}

}  // namespace abba::tuner
