// One site's contest: a cheap look at each challenger, then races in order of promise.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tuner/search/search.hpp"

namespace abba::tuner {
namespace {

// Enough for an interval of some use, which every variant gets once.
constexpr int64_t kLeastReplicates = 4;
// A site with so little of the step has little to give, and its close races end sooner.
constexpr double kSmallShare = 0.02;
constexpr int64_t kMostAtASmallSite = 24;
// A variant that may not be chosen races only to show what it would gain.
constexpr int64_t kMostWhenDisallowed = 10;

}  // namespace

std::optional<Search::Entrant> Search::look_at(const std::string& site,
                                               const std::string& variant) {
  const Scoreboard::Entries& entries = board_.site(site);
  const auto past = entries.find(variant);
  const bool known = past != entries.end();
  const bool revisit = known && past->second.trial.speedup;
  if (known && (past->second.faulty() || (revisit && !past->second.allowed))) return std::nullopt;
  if (!known) ++variants_tried_;

  const Plan plan = with(incumbent_.plan, {{site, variant}});
  Entrant entrant{variant, Comparison({station_, incumbent_.plan, incumbent_.plan.at(site)},
                                      {station_, plan, variant},
                                      {results::Purpose::kTrial, rules_.threshold, site})};
  entrant.revisit = revisit;
  if (!revisit) {
    entrant.examined = referee_.examine(plan, incumbent_.bits());
    entrant.objection = referee_.objection_to(*entrant.examined, incumbent_);
  }
  if (entrant.can_run()) entrant.comparison.extend();
  if (entrant.can_run() && entrant.examined) {
    for (const std::string& idle : incumbent_.inspection.idle_sites) {
      if (!entrant.examined->inspection.idle_sites.contains(idle))
        wakers_.try_emplace(idle, Plan{{site, variant}});
    }
  }
  return entrant;
}

std::vector<Search::Entrant> Search::screen(const sdk::Site& site) {
  const sdk::Variant& incumbent = variant_named(site, incumbent_.plan.at(site.name));
  std::vector<Observation> seen{{static_cast<size_t>(&incumbent - site.variants.data()), 0.0}};
  std::optional<int64_t> most_looks = rules_.max_variants;
  if (most_looks) *most_looks -= variants_tried_;
  std::vector<size_t> known;
  const Scoreboard::Entries& entries = board_.site(site.name);
  for (size_t i = 0; i < site.variants.size(); ++i) {
    if (i != seen.front().variant && entries.contains(site.variants[i].name)) known.push_back(i);
  }
  // The variants of earlier passes come first: they cost none of max_variants, and inform the rest.
  std::unique_ptr<Strategy> strategy;
  const auto choose = [&]() -> std::optional<size_t> {
    if (seen.size() <= known.size()) return known[seen.size() - 1];
    if (seen.size() == site.variants.size()) return std::nullopt;
    if (variants_tried_ == rules_.max_variants) {
      ending_ = results::Ending::kMaxVariants;
      return std::nullopt;
    }
    if (!strategy) strategy = rules_.strategy(site, rules_.seed, most_looks);
    return strategy->next(seen);
  };

  std::vector<Entrant> entrants;
  // Looking stops halfway to the deadline, since only a race can turn a look into a gain.
  const Deadline halfway{deadline_.host, (deadline_.host.now() + deadline_.at) / 2};
  while (const std::optional<size_t> next = choose()) {
    if (halfway.passed()) {
      cut_short_ = true;
      break;
    }
    Observation& observation = seen.emplace_back(Observation{*next});
    std::optional<Entrant> entrant = look_at(site.name, site.variants.at(*next).name);
    if (!entrant) continue;
    if (entrant->can_run() && !entrant->objection) {
      observation.log_speedup = entrant->comparison.summary().mean;
    }
    entrants.push_back(std::move(*entrant));
  }
  return entrants;
}

void Search::record(const std::string& site, const Entrant& entrant) {
  const std::string& against = incumbent_.plan.at(site);
  Scoreboard::Entry& entry = board_.site(site)[entrant.variant];
  entry.latest = entrant.comparison.summary();
  entry.latest_against = against;

  results::Trial trial = trial_from(entrant.comparison, against);
  if (entrant.objection && !entrant.comparison.fault()) {
    trial.status = entrant.objection->status;
    trial.reason = entrant.objection->why;
  }
  // A short second look leaves the fuller first one on the board.
  const bool short_look = entry.latest.count > 0 && entry.latest.count < kLeastReplicates;
  if (entrant.revisit && entrant.can_run() && !entrant.objection && short_look) return;
  if (entrant.revisit && trial.status == Status::kFailed) return;

  if (entrant.examined) {
    trial.bits = entrant.examined->bits();
    trial.bit_exact = referee_.bit_exact(*entrant.examined, incumbent_);
  } else {
    trial.bits = entry.trial.bits;
    if (entry.trial.against == against || referee_.policy() == BitsPolicy::kKeep) {
      trial.bit_exact = entry.trial.bit_exact;
    }
  }
  entry.trial = trial;
  entry.allowed = trial.status != Status::kChangesBits;
  station_.rig.host().say(fmt::format("  {} {}: {}, {}", site, entrant.variant,
                                      results::name_of(trial.status),
                                      trial.speedup ? to_string(*trial.speedup) : trial.reason));
}

void Search::contest(const sdk::Site& site, std::optional<double> share) {
  if (incumbent_.inspection.idle_sites.contains(site.name) || site.variants.size() < 2) return;
  station_.rig.host().say(
      fmt::format("{}: against {}{}", site.name, incumbent_.plan.at(site.name),
                  share ? fmt::format(" ({:.1f}% of a step)", 100 * *share) : ""));
  std::vector<Entrant> entrants = screen(site);
  std::vector<Entrant*> by_promise(entrants.size());
  std::iota(by_promise.begin(), by_promise.end(), entrants.data());
  std::stable_sort(by_promise.begin(), by_promise.end(), [](const Entrant* a, const Entrant* b) {
    return std::pair(!a->objection, a->comparison.summary().mean) >
           std::pair(!b->objection, b->comparison.summary().mean);
  });

  Entrant* leader = nullptr;
  for (Entrant* entrant : by_promise) {
    Race rules = race_for({{site.name, entrant->variant}});
    rules.least = entrant->revisit ? 1 : kLeastReplicates;
    if (leader != nullptr) rules.leader = leader->comparison.summary().mean;
    if (share && *share < kSmallShare) rules.most = kMostAtASmallSite;
    if (entrant->objection) rules.most = kMostWhenDisallowed;

    if (entrant->can_run() && race(entrant->comparison, rules) && !entrant->objection &&
        entrant->comparison.summary().mean > rules.leader) {
      // A winner's bits are checked again on a fresh instance, and twice over.
      Candidate again = referee_.examine(entrant->comparison.plan_b(), "");
      if (entrant->examined && !again.inspection.fault &&
          again.bits() != entrant->examined->bits()) {
        again.inspection.stable = false;
      }
      entrant->objection = referee_.objection_to(again, incumbent_);
      entrant->examined = std::move(again);
      if (!entrant->objection) leader = entrant;
    }
    record(site.name, *entrant);
  }

  if (leader != nullptr) {
    for (const Entrant& entrant : entrants) {
      results::Trial& trial = board_.site(site.name)[entrant.variant].trial;
      if (trial.status == Status::kFaster) trial.reason = leader->variant + " gained more";
    }
    station_.rig.host().say(fmt::format("{}: {} wins", site.name, leader->variant));
    adopt(leader->examined.value(), leader->comparison, "won its race");
  }
  board_.save(site.name);
}

}  // namespace abba::tuner
