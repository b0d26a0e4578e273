// Races of changes to several sites at once. bundles.cpp proposes them.

#include <fmt/format.h>

#include <cmath>

#include "tuner/search/bundles.hpp"
#include "tuner/search/search.hpp"

namespace abba::tuner {
namespace {

// For the parts of a bundle that has won as a whole, at the search's own alpha.
constexpr double kMemberAlpha = 0.05;
constexpr int64_t kLeastForAMember = 5, kMostForAMember = 30;

}  // namespace

Comparison Search::compare_with_incumbent(const std::string& title, const Plan& plan) {
  return {{target_, incumbent_.plan, "incumbent"},
          {target_, plan, title},
          {results::Purpose::kBundle, rules_.threshold}};
}

bool Search::adopt_bundle(const std::string& title, const Plan& plan,
                          const Comparison& comparison) {
  Candidate candidate = checker_.examine(plan, "");
  if (checker_.objection_to(candidate, incumbent_)) return false;
  target_.worker.host().detail(
      fmt::format("bundle: {} wins, {}", title, to_string(comparison.result().speedup)));
  adopt(std::move(candidate), comparison, "won in a bundle: " + title);
  return true;
}

// Whether the bundle is shown to be worse with the incumbent's variant back at `site`.
bool Search::earns_its_place(const Candidate& bundle, const std::string& site) {
  const std::string& incumbent = incumbent_.plan.at(site);
  const Plan without = with(bundle.plan, {{site, incumbent}});
  // The others may need it, to run at all or to keep the bits.
  if (checker_.objection_to(checker_.examine(without, incumbent_.bits()), incumbent_)) return true;
  if (bundle.inspection.idle_sites.contains(site)) return false;

  // The untried plan is arm B, which is the one that a fault is laid to.
  Comparison comparison({target_, bundle.plan, bundle.plan.at(site)}, {target_, without, incumbent},
                        {results::Purpose::kBundle, rules_.threshold, site});
  const Race rules{.threshold = rules_.threshold,
                   .bar = is_tiny(site) ? std::log1p(rules_.threshold) : 0,
                   .alpha = kMemberAlpha,
                   .least = kLeastForAMember,
                   .most = kMostForAMember};
  return race(comparison, rules, {}, Side::kA) || comparison.fault();
}

bool Search::try_bundle(const std::string& title, const Plan& proposal, Gains gains) {
  const Plan changes = difference(proposal, incumbent_.plan);
  if (changes.size() < 2 || out_of_time()) return false;
  report_progress("trying sites together");
  Comparison whole = compare_with_incumbent(title, with(incumbent_.plan, changes));
  Race as_proposed = race_for(changes);
  as_proposed.may_be_chosen = false;
  if (!race(whole, as_proposed)) return false;

  // One at a time, so that of two members that do the same good, the costlier site's stays.
  Candidate bundle = checker_.examine(whole.plan_b(), incumbent_.bits());
  if (checker_.objection_to(bundle, incumbent_)) return false;
  for (auto entry = rules_.sites.rbegin(); entry != rules_.sites.rend(); ++entry) {
    const std::string& site = entry->first;
    if (!changes.contains(site) || earns_its_place(bundle, site)) continue;
    if (out_of_time()) return false;
    target_.worker.host().detail(
        fmt::format("bundle: {}={} is not shown to help", site, changes.at(site)));
    not_shown_to_help_.emplace(site, changes.at(site));
    bundle.plan[site] = incumbent_.plan.at(site);
    if (bundle.plan == incumbent_.plan) return false;
    bundle = checker_.examine(bundle.plan, incumbent_.bits());
  }
  if (gains == Gains::kAddUp) {
    // Changes this small upset no other site's choice.
    std::set<std::string> unaffected = up_to_date_;
    for (const auto& [site, variant] : difference(bundle.plan, incumbent_.plan))
      unaffected.erase(site);
    if (!adopt_bundle(title, bundle.plan, whole)) return false;
    up_to_date_ = std::move(unaffected);
    return true;
  }

  // Members that need each other all earn their places, even if together they gain nothing.
  Comparison rest =
      bundle.plan == whole.plan_b() ? std::move(whole) : compare_with_incumbent(title, bundle.plan);
  return race(rest, race_for(difference(bundle.plan, incumbent_.plan))) &&
         adopt_bundle(title, bundle.plan, rest);
}

// The default may hold variants that gain only together, which no climb site by site would reach.
// They need not earn their places one by one: they are what a tune from the default starts with.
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
  const std::string title = "plan default";
  Comparison comparison = compare_with_incumbent(title, candidate.plan);
  if (race(comparison, race_for(changes), soft_deadline) &&
      adopt_bundle(title, candidate.plan, comparison)) {
    variants_tried_ += count;
  }
}

bool Search::try_bundles(bool all_kinds) {
  Options options;
  for (const auto& [site, share] : rules_.sites) {
    options.push_back(options_at(site, board_.site(site), incumbent_.plan.at(site)));
    options.back().idle = incumbent_.inspection.idle_sites.contains(site);
    if (options.back().idle && activations_.contains(site) && !rules_.max_variants) {
      for (const sdk::Variant& variant : site_named(target_.worker.description(), site).variants) {
        if (board_.is_skipped(site, variant.name)) continue;
        options.back().activated.push_back(with(activations_.at(site), {{site, variant.name}}));
      }
    }
  }
  Plan gains = small_gains(options);
  std::erase_if(gains, [&](const auto& change) {
    return is_tiny(change.first) || not_shown_to_help_.contains(change);
  });
  bool adopted = try_bundle("small gains together", gains, Gains::kAddUp);
  if (!all_kinds) return adopted;

  const sdk::Description& description = target_.worker.description();
  std::map<std::string, Plan> plans{{"default", default_plan(description)},
                                    {"baseline", checker_.baseline().plan}};
  for (const auto& [name, plan] : description.plans) plans[name] = with(plans["default"], plan);
  const std::vector<Bundle> bundles = interacting(options, plans);

  for (const auto& [title, changes] : bundles)
    adopted = try_bundle(title, changes, Gains::kInteract) || adopted;
  return adopted;
}

}  // namespace abba::tuner
