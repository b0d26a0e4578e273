#include "tuner/search/bundles.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace abba::tuner {
namespace {

constexpr size_t kMostPairs = 12;
constexpr size_t kRunnersUp = 3;

// Nothing unless every change is an option: a plan in part is seldom what its author meant.
std::optional<Plan> changes_towards(const Plan& plan, const Options& options) {
  Plan changes;
  for (const SiteOptions& at : options) {
    const std::string& wanted = plan.at(at.site);
    if (wanted == at.incumbent) continue;
    const auto is_wanted = [&](const auto& option) { return option.variant == wanted; };
    // An idle site has no options, but the plan may undo the fusion that made it idle.
    if (!at.idle && std::none_of(at.options.begin(), at.options.end(), is_wanted)) return {};
    changes[at.site] = wanted;
  }
  return changes;
}

std::vector<Bundle> pairs(const Options& options) {
  std::vector<Bundle> bundles;
  // By the sum of the two ranks, and within that, the costliest sites first.
  for (size_t ranks = 0; ranks < 2 * kRunnersUp - 1; ++ranks) {
    for (size_t j = 1; j < options.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        for (size_t rank = 0; rank <= ranks; ++rank) {
          if (rank >= options[i].options.size() || ranks - rank >= options[j].options.size()) {
            continue;
          }
          const std::string& first = options[i].options[rank].variant;
          const std::string& second = options[j].options[ranks - rank].variant;
          bundles.push_back(
              {fmt::format("{}={} with {}={}", options[i].site, first, options[j].site, second),
               {{options[i].site, first}, {options[j].site, second}}});
          if (bundles.size() == kMostPairs) return bundles;
        }
      }
    }
  }
  return bundles;
}

}  // namespace

SiteOptions options_at(const std::string& site, const Scoreboard::Entries& entries,
                       const std::string& incumbent) {
  SiteOptions result{site, incumbent};
  for (const auto& [variant, entry] : entries) {
    if (variant == incumbent || !entry.allowed || entry.faulty() || entry.dropped) continue;
    result.options.push_back(
        {variant, entry.latest_against == incumbent ? entry.latest : Summary()});
  }
  std::stable_sort(result.options.begin(), result.options.end(),
                   [](const auto& a, const auto& b) { return a.gain.mean > b.gain.mean; });
  return result;
}

Plan small_gains(const Options& options) {
  Plan changes;
  for (const SiteOptions& at : options) {
    if (at.options.empty()) continue;
    const auto& [variant, gain] = at.options.front();
    if (gain.count > 0 && gain.mean > gain.standard_error()) changes[at.site] = variant;
  }
  return changes;
}

std::vector<Bundle> interacting(const Options& options, const std::map<std::string, Plan>& plans) {
  std::vector<Bundle> bundles;
  const auto add = [&](Bundle bundle) {
    const auto same = [&](const Bundle& other) { return other.changes == bundle.changes; };
    if (bundle.changes.size() > 1 && std::ssize(bundles) < kMostBundles &&
        std::none_of(bundles.begin(), bundles.end(), same)) {
      bundles.push_back(std::move(bundle));
    }
  };
  for (const auto& [name, plan] : plans) {
    if (auto changes = changes_towards(plan, options)) add({"plan " + name, std::move(*changes)});
  }
  for (const SiteOptions& at : options) {
    for (const Plan& changes : at.activated)
      add({fmt::format("{}={} unfused", at.site, changes.at(at.site)), changes});
  }
  std::map<std::string, Plan> by_variant;
  for (const SiteOptions& at : options) {
    for (const auto& option : at.options) by_variant[option.variant][at.site] = option.variant;
  }
  for (const auto& [variant, changes] : by_variant) add({variant + " everywhere", changes});
  for (Bundle& pair : pairs(options)) add(std::move(pair));
  return bundles;
}

}  // namespace abba::tuner
