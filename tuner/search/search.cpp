// The search's outer loop, and changes to several sites at once. site_races.cpp has one site's
// race.

#include "tuner/search/search.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tuner/search/bundles.hpp"

namespace abba::tuner {
namespace {

using results::Ending;

constexpr int kMostPasses = 6;
// The chance that any race of a tune chooses a challenger that is no faster. The confirmation that
// follows has its own, smaller, alpha.
constexpr double kFamilyAlpha = 0.05;

// Bonferroni's share for each race, counting every race that the search could hold.
double alpha_for(const sdk::Description& description, const SearchRules& rules) {
  int64_t challengers = 0;
  for (const auto& [site, share] : rules.sites) {
    challengers += std::ssize(site_named(description, site).variants) - 1;
  }
  challengers = std::min(challengers, rules.max_variants.value_or(challengers));
  return kFamilyAlpha / static_cast<double>(kMostPasses * (challengers + 1) + kMostBundles);
}

bool leads_clearly(const Summary& gain, const Race& rules) {
  constexpr double kStandardErrors = 3;
  return gain.mean > rules.bar + (gain.count > 1 ? kStandardErrors * gain.standard_error() : 0);
}

}  // namespace

Search::Search(Target& target, PlanChecker& checker, Scoreboard& board, SearchRules rules,
               Candidate start, Deadline deadline)
    : target_(target),
      checker_(checker),
      board_(board),
      rules_(std::move(rules)),
      incumbent_(std::move(start)),
      deadline_(deadline),
      alpha_(alpha_for(target.worker.description(), rules_)) {}

Ending Search::run() {
  std::map<std::string, int64_t> adoptions_when_raced;
  bool bundled = false;
  try_default_plan();
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const int64_t before = adoptions_;
    for (const auto& [site, share] : rules_.sites) {
      const auto [last, first_visit] = adoptions_when_raced.try_emplace(site, adoptions_);
      if (!first_visit && last->second == adoptions_) continue;
      if (out_of_time()) return ending_;
      last->second = adoptions_;
      race_site(site_named(target_.worker.description(), site), share);
    }
    const bool settled = adoptions_ == before || pass == kMostPasses - 2;
    if (settled && !try_bundles(!std::exchange(bundled, true)) && adoptions_ == before) {
      return cut_short_ ? Ending::kBudget : ending_;
    }
  }
  return ending_ == Ending::kConverged ? Ending::kMaxPasses : ending_;
}

bool Search::out_of_time() {
  if (deadline_.passed()) ending_ = Ending::kBudget;
  return ending_ == Ending::kBudget;
}

Race Search::race_for(const Plan& changes) const {
  double threshold = rules_.threshold;
  for (const auto& [site, variant] : changes) {
    const auto stored = rules_.stored.find(site);
    if (stored != rules_.stored.end() && stored->second == incumbent_.plan.at(site)) {
      threshold = 2 * rules_.threshold;
    }
  }
  return {.threshold = rules_.threshold, .bar = std::log1p(threshold), .alpha = alpha_};
}

bool Search::race(Comparison& comparison, const Race& rules,
                  std::optional<Deadline> soft_deadline) {
  while (!comparison.fault()) {
    if (!comparison.log_speedups().empty()) {
      const Standing standing = standing_of(comparison.log_speedups(), rules);
      if (standing != Standing::kOpen) return standing == Standing::kWon;
      if (soft_deadline && soft_deadline->passed() && !leads_clearly(comparison.summary(), rules)) {
        cut_short_ = true;
        break;
      }
    }
    if (out_of_time()) break;
    comparison.extend();
  }
  return false;
}

void Search::adopt(Candidate winner, const Comparison& comparison, const std::string& reason) {
  const Plan changes = difference(winner.plan, incumbent_.plan);
  const Speedup speedup = comparison.result().speedup;
  for (const auto& [site, variant] : changes) {
    const std::string& loser = incumbent_.plan.at(site);
    const auto entry = [&](Status status, const std::string& why, const std::string& against,
                           const Speedup& gain, const Candidate& own) {
      return Scoreboard::Entry{{status, why, against, comparison.id(), gain, own.bits(),
                                checker_.bit_exact(winner, incumbent_)}};
    };
    Scoreboard::Entries& entries = board_.site(site);
    if (changes.size() == 1) {
      entries[loser] = entry(Status::kSlower, "displaced", variant, speedup.inverse(), incumbent_);
      entries[variant] = entry(Status::kChosen, reason, loser, speedup, winner);
    } else {
      // A bundle's gain says nothing of one site, so there the loser awaits a race of its own.
      entries[loser] = {{Status::kScreenedOut, "displaced by a bundle"}};
      entries[variant] = {{.status = Status::kChosen,
                           .reason = reason,
                           .comparison = comparison.id(),
                           .bits = winner.bits()}};
    }
    board_.save(site);
  }
  incumbent_ = std::move(winner);
  ++adoptions_;
}

bool Search::try_bundle(const std::string& title, const Plan& proposal,
                        std::optional<Deadline> soft_deadline) {
  const Plan changes = difference(proposal, incumbent_.plan);
  if (changes.size() < 2 || out_of_time()) return false;
  const Plan plan = with(incumbent_.plan, changes);
  Comparison comparison({target_, incumbent_.plan, "incumbent"}, {target_, plan, title},
                        {results::Purpose::kBundle, rules_.threshold});
  if (!race(comparison, race_for(changes), soft_deadline)) return false;
  Candidate candidate = checker_.examine(plan, "");
  if (checker_.objection_to(candidate, incumbent_)) return false;
  target_.worker.host().say(
      fmt::format("bundle: {} wins, {}", title, to_string(comparison.result().speedup)));
  adopt(std::move(candidate), comparison, "won in a bundle: " + title);
  return true;
}

// The default may hold variants that gain only together, which no climb site by site would reach.
void Search::try_default_plan() {
  Plan changes;
  for (const auto& [site, share] : rules_.sites) {
    changes[site] = site_named(target_.worker.description(), site).default_variant;
  }
  changes = difference(changes, incumbent_.plan);
  const int64_t count = std::ssize(changes);
  if (count < 2 || count > rules_.max_variants.value_or(count) || out_of_time()) return;
  const Candidate candidate = checker_.examine(with(incumbent_.plan, changes), incumbent_.bits());
  if (checker_.objection_to(candidate, incumbent_)) return;
  // A close race must leave time for the sites.
  const double now = deadline_.host.now();
  const Deadline soft_deadline{deadline_.host, now + (deadline_.at - now) / 3};
  if (try_bundle("plan default", changes, soft_deadline)) variants_tried_ += count;
}

bool Search::try_bundles(bool all_kinds) {
  Options options;
  for (const auto& [site, share] : rules_.sites) {
    options.push_back(options_at(site, board_.site(site), incumbent_.plan.at(site)));
    options.back().idle = incumbent_.inspection.idle_sites.contains(site);
    if (options.back().idle && activations_.contains(site) && !rules_.max_variants) {
      for (const sdk::Variant& variant : site_named(target_.worker.description(), site).variants) {
        options.back().activated.push_back(with(activations_.at(site), {{site, variant.name}}));
      }
    }
  }
  bool adopted = try_bundle("small gains together", small_gains(options));
  if (!all_kinds) return adopted;

  const sdk::Description& description = target_.worker.description();
  std::map<std::string, Plan> plans{{"default", default_plan(description)},
                                    {"baseline", checker_.baseline().plan}};
  for (const auto& [name, plan] : description.plans) plans[name] = with(plans["default"], plan);
  const std::vector<Bundle> bundles = interacting(options, plans);
  if (!bundles.empty() && !out_of_time()) target_.worker.host().say("trying sites together");
  for (const auto& [title, changes] : bundles) adopted = try_bundle(title, changes) || adopted;
  return adopted;
}

}  // namespace abba::tuner
