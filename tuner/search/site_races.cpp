// One site's contest: a cheap look at each challenger, then races in order of promise.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tuner/search/search.hpp"

namespace abba::tuner {
namespace {

// Enough for an interval of some use, which every variant gets once.
constexpr int64_t kLeastReplicates = 4;
constexpr int64_t kLeastInATie = 8;
// A site with so little of the step has little to give, and its close races end sooner.
constexpr double kSmallShare = 0.02;
constexpr int64_t kMostAtASmallSite = 24;
// A variant that may not be chosen races only to show what it would gain.
constexpr int64_t kMostWhenDisallowed = 10;
// In a search this small, a loser whose replicates are this quick is checked for a long warm-up.
constexpr int64_t kFewChallengers = 8;
constexpr double kSecondsOfAQuickReplicate = 0.2;
// A brief search looks at a fifth of a site's variants, within limits. A kernel's best combinations
// often tie, and ties are the longest races.
constexpr size_t kVariantsALook = 5, kLeastLooks = 48, kMostLooks = 200;
constexpr size_t kMostRacedWhole = 32, kFinalists = 6;

}  // namespace

std::optional<Search::Challenger> Search::screen_one(const std::string& site,
                                                     const std::string& variant) {
  const Scoreboard::Entries& entries = board_.site(site);
  const auto past = entries.find(variant);
  const bool known = past != entries.end();
  const bool revisit = known && past->second.trial.speedup;
  if (known && (past->second.faulty() || (revisit && !past->second.allowed))) return std::nullopt;
  if (board_.is_skipped(site, variant) || (known && past->second.dropped)) return std::nullopt;
  report_progress(fmt::format("trying {} at {}", variant, site));
  if (!known) ++variants_tried_;

  const Plan plan = with(incumbent_.plan, {{site, variant}});
  Challenger challenger{variant, Comparison({target_, incumbent_.plan, incumbent_.plan.at(site)},
                                            {target_, plan, variant},
                                            {results::Purpose::kTrial, rules_.threshold, site})};
  challenger.revisit = revisit;
  if (!revisit) {
    challenger.examined = checker_.examine(plan, incumbent_.bits());
    challenger.objection = checker_.objection_to(*challenger.examined, incumbent_);
  }
  if (challenger.can_run()) challenger.comparison.extend();
  if (challenger.can_run() && challenger.examined) {
    for (const std::string& idle : incumbent_.inspection.idle_sites) {
      if (!challenger.examined->inspection.idle_sites.contains(idle))
        activations_.try_emplace(idle, Plan{{site, variant}});
    }
  }
  return challenger;
}

std::vector<Search::Challenger> Search::screen(const sdk::Site& site) {
  const sdk::Variant& incumbent = variant_named(site, incumbent_.plan.at(site.name));
  std::vector<Observation> seen{{static_cast<size_t>(&incumbent - site.variants.data()), 0.0}};
  std::optional<int64_t> most_looks = rules_.max_variants;
  if (most_looks) *most_looks -= variants_tried_;
  std::vector<size_t> known;
  const Scoreboard::Entries& entries = board_.site(site.name);
  for (size_t i = 0; i < site.variants.size(); ++i) {
    if (i != seen.front().variant && entries.contains(site.variants[i].name)) known.push_back(i);
  }
  // To the strategy, a skipped variant is one that may not be chosen.
  for (size_t i = 0; i < site.variants.size(); ++i) {
    if (board_.is_skipped(site.name, site.variants[i].name)) known.push_back(i);
  }
  // The variants of earlier passes come first: they cost none of max_variants, and inform the rest.
  std::unique_ptr<Strategy> strategy;
  const auto choose = [&]() -> std::optional<size_t> {
    if (seen.size() <= known.size()) return known[seen.size() - 1];
    if (seen.size() == site.variants.size()) return std::nullopt;
    const size_t looks = std::clamp(site.variants.size() / kVariantsALook, kLeastLooks, kMostLooks);
    if (rules_.brief && !rules_.max_variants && seen.size() > looks) return std::nullopt;
    if (variants_tried_ == rules_.max_variants) {
      ending_ = results::Ending::kMaxVariants;
      return std::nullopt;
    }
    if (!strategy) strategy = rules_.strategy(site, rules_.seed, most_looks);
    return strategy->next(seen);
  };

  std::vector<Challenger> challengers;
  // Looking stops halfway to the deadline, since only a race can turn a look into a gain.
  const Deadline halfway{deadline_.host, (deadline_.host.now() + deadline_.at) / 2};
  while (const std::optional<size_t> next = choose()) {
    if (halfway.passed()) {
      cut_short_ = true;
      break;
    }
    Observation& observation = seen.emplace_back(Observation{*next});
    std::optional<Challenger> challenger = screen_one(site.name, site.variants.at(*next).name);
    if (!challenger) continue;
    if (challenger->can_run() && !challenger->objection) {
      observation.log_speedup = challenger->comparison.summary().mean;
    }
    challengers.push_back(std::move(*challenger));
  }
  return challengers;
}

void Search::record(const std::string& site, const Challenger& challenger, bool dropped) {
  const std::string& against = incumbent_.plan.at(site);
  Scoreboard::Entry& entry = board_.site(site)[challenger.variant];
  entry.latest = challenger.comparison.summary();
  entry.latest_against = against;

  results::Trial trial = trial_from(challenger.comparison, against);
  if (challenger.objection && !challenger.comparison.fault()) {
    trial.status = challenger.objection->status;
    trial.reason = challenger.objection->why;
  }
  // A short second look leaves the fuller first one on the board.
  const bool short_look = entry.latest.count > 0 && entry.latest.count < kLeastReplicates;
  if (challenger.revisit && challenger.can_run() && !challenger.objection && short_look) return;
  if (challenger.revisit && trial.status == Status::kFailed) return;

  if (challenger.examined) {
    trial.bits = challenger.examined->bits();
    trial.bit_exact = checker_.bit_exact(*challenger.examined, incumbent_);
  } else {
    trial.bits = entry.trial.bits;
    if (entry.trial.against == against || checker_.policy() == BitsPolicy::kKeep) {
      trial.bit_exact = entry.trial.bit_exact;
    }
  }
  if (dropped && trial.status == Status::kScreenedOut) trial.reason = "others looked better";
  entry.dropped = dropped;
  entry.trial = trial;
  entry.allowed = trial.status != Status::kChangesBits;
  target_.worker.host().detail(
      fmt::format("  {} {}: {}, {}", site, challenger.variant, results::name_of(trial.status),
                  trial.speedup ? to_string(*trial.speedup) : trial.reason));
}

bool Search::is_slow_to_warm_up(Challenger& challenger) {
  Comparison& comparison = challenger.comparison;
  const bool lost_on_time = !challenger.revisit && !challenger.objection && !comparison.fault() &&
                            comparison.result().verdict == Status::kSlower;
  if (!lost_on_time || challengers_ > kFewChallengers || target_.worker.runs_afresh() ||
      comparison.replicates().front().measuring_seconds > kSecondsOfAQuickReplicate ||
      out_of_time()) {
    return false;
  }
  comparison.look_closely(deadline_);
  comparison.extend();
  return comparison.found_long_warm_up();
}

// A winner's bits are checked again on a fresh instance, and twice over.
bool Search::passes_second_check(Challenger& challenger) {
  Candidate again = checker_.examine(challenger.comparison.plan_b(), "");
  if (challenger.examined && !again.inspection.fault &&
      again.bits() != challenger.examined->bits()) {
    again.inspection.stable = false;
  }
  challenger.objection = checker_.objection_to(again, incumbent_);
  challenger.examined = std::move(again);
  return !challenger.objection;
}

void Search::race_site(const sdk::Site& site, std::optional<double> share) {
  if (incumbent_.inspection.idle_sites.contains(site.name) || board_.count_searched(site) < 2)
    return;
  target_.worker.host().detail(
      fmt::format("{}: against {}{}", site.name, incumbent_.plan.at(site.name),
                  share ? fmt::format(" ({:.1f}% of a step)", 100 * *share) : ""));
  std::vector<Challenger> challengers = screen(site);
  std::vector<Challenger*> by_promise(challengers.size());
  std::iota(by_promise.begin(), by_promise.end(), challengers.data());
  std::stable_sort(by_promise.begin(), by_promise.end(),
                   [](const Challenger* a, const Challenger* b) {
                     return std::pair(!a->objection, a->comparison.summary().mean) >
                            std::pair(!b->objection, b->comparison.summary().mean);
                   });

  while (rules_.brief && site.variants.size() > kMostRacedWhole && by_promise.size() > kFinalists) {
    record(site.name, *by_promise.back(), /*dropped=*/true);
    by_promise.pop_back();
  }

  // Of winners that are this close to the best, the one that is listed first is chosen. Noise would
  // choose another each time.
  const double tie = std::log1p(rules_.threshold) * (is_tiny(site.name) ? 1 : 0.5);
  const auto gain = [](const Challenger* one) { return one->comparison.summary().mean; };
  const auto place = [&](const Challenger* one) { return &variant_named(site, one->variant); };
  std::vector<Challenger*> winners;
  const Challenger* best = nullptr;
  for (Challenger* challenger : by_promise) {
    report_progress(fmt::format("racing {} at {}", challenger->variant, site.name));
    ++variants_raced_;
    Race rules = race_for({{site.name, challenger->variant}});
    rules.least = challenger->revisit ? 1 : kLeastReplicates;
    if (best != nullptr) rules.leader = gain(best) - (place(challenger) < place(best) ? tie : 0);
    // A tie that one unlucky replicate ended would go the other way in the next tune.
    if (best != nullptr && place(challenger) < place(best) &&
        gain(challenger) > rules.leader - 2 * tie) {
      rules.least = kLeastInATie;
    }
    if (share && *share < kSmallShare) rules.most = kMostAtASmallSite;
    if (challenger->objection) rules.most = kMostWhenDisallowed;
    rules.may_be_chosen = !challenger->objection;

    Comparison& comparison = challenger->comparison;
    const bool won =
        challenger->can_run() &&
        (race(comparison, rules) || (is_slow_to_warm_up(*challenger) && race(comparison, rules)));
    if (won && !challenger->objection && gain(challenger) > rules.leader &&
        passes_second_check(*challenger)) {
      winners.push_back(challenger);
      if (best == nullptr || gain(challenger) > gain(best)) best = challenger;
    }
    record(site.name, *challenger);
  }

  if (best != nullptr) {
    std::erase_if(winners, [&](const Challenger* one) { return gain(one) < gain(best) - tie; });
    const Challenger* chosen = std::ranges::min(winners, {}, place);
    for (const Challenger& challenger : challengers) {
      results::Trial& trial = board_.site(site.name)[challenger.variant].trial;
      if (trial.status != Status::kFaster) continue;
      trial.reason = chosen->variant + (gain(&challenger) > gain(chosen)
                                            ? " gained about as much, and is listed first"
                                            : " gained more");
    }
    target_.worker.host().detail(fmt::format("{}: {} wins", site.name, chosen->variant));
    adopt(chosen->examined.value(), chosen->comparison, "won its race");
  }
  board_.save(site.name);
}

}  // namespace abba::tuner
