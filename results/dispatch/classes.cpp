// One numerics class for each device, model and site, so that tokens do not depend on the load.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "results/dispatch/tuned_cell.hpp"

namespace abba::results {
namespace {

// Where an engine declares no class, a variant has the default's bits, or is a class of its own.
struct Class {
  std::string declared, lone_variant;

  bool operator==(const Class&) const = default;
  std::string name() const {
    if (!declared.empty()) return "class " + declared;
    return "the bits of " + (lone_variant.empty() ? "the default" : lone_variant);
  }
};

// One site in one cell.
struct Member {
  TunedCell& cell;
  TunedSite& site;
  std::string choice = site.variant;
  bool has_default_bits = !cell.evidence.checked ||
                          (cell.evidence.bit_exact == true && cell.evidence.baseline == "default");

  Class class_of(const std::string& variant) const {
    const std::string& declared = site.offers.at(variant).numerics;
    const bool as_default =
        variant == site.default_variant || (variant == choice && has_default_bits);
    return {declared, declared.empty() && !as_default ? variant : ""};
  }
  bool offers(const std::string& variant, const Class& wanted) const {
    return site.offers.contains(variant) && class_of(variant) == wanted;
  }
};
using Members = std::vector<Member>;

// The best that `member` has of a class, by falling weight of evidence. Empty if it has none.
std::string best_of(const Class& wanted, const Member& member, const Members& members) {
  std::vector<std::string> candidates{member.choice};
  if (const auto& winners = member.site.class_winners; winners.contains(wanted.declared)) {
    candidates.push_back(winners.at(wanted.declared));
  }
  candidates.push_back(member.site.default_variant);
  for (const Member& other : members) candidates.push_back(other.choice);
  const auto found = std::ranges::find_if(
      candidates, [&](const std::string& variant) { return member.offers(variant, wanted); });
  return found == candidates.end() ? "" : *found;
}

// The class that all tunes chose; failing that, the former default's where a tune kept its bits, or
// the default's; failing that, any that was chosen.
Class common_class(const Members& members, const std::string& site) {
  std::vector<Class> chosen;
  for (const Member& member : members) {
    if (!member.site.idle) chosen.push_back(member.class_of(member.choice));
  }
  std::vector<Class> candidates;
  if (!chosen.empty() && std::ranges::count(chosen, chosen[0]) == std::ssize(chosen)) {
    candidates.push_back(chosen[0]);
  }
  for (const Member& member : members) {
    const Evidence& evidence = member.cell.evidence;
    if (evidence.baseline == sdk::kFormerDefault && evidence.bits_policy == BitsPolicy::kKeep) {
      candidates.push_back(member.class_of(member.choice));
    }
  }
  for (const Member& member : members) {
    if (!member.site.offers.contains(member.site.default_variant)) continue;
    candidates.push_back(member.class_of(member.site.default_variant));
  }
  for (const Member& member : members) candidates.push_back(member.class_of(member.choice));
  for (const Class& candidate : candidates) {
    const auto has_it = [&](const Member& m) { return !best_of(candidate, m, members).empty(); };
    if (std::ranges::all_of(members, has_it)) return candidate;
  }
  const TunedCell& cell = members.front().cell;
  throw std::invalid_argument(fmt::format(
      "no numerics class of site {} serves every cell of {} on {}; --run picks fewer tunes", site,
      cell.model, cell.device));
}

void replace_choice(const Member& member, const std::string& variant) {
  member.site.replaces = std::exchange(member.site.variant, variant);
  if (member.site.idle) return;
  // These were measured of a plan that the table no longer holds.
  Evidence& evidence = member.cell.evidence;
  evidence.speedup.reset();
  evidence.bits.clear();
  evidence.bit_exact.reset();
}

// Prefers the default, and then a variant that every cell has.
Fallback fallback_of(const Class& kept, const Members& members, const std::string& site) {
  std::vector<std::pair<const Member*, std::string>> candidates;
  for (const Member& m : members) candidates.emplace_back(&m, m.site.default_variant);
  for (const Member& m : members) candidates.emplace_back(&m, m.site.variant);
  const auto cells_served = [&](const auto& candidate) {
    if (!candidate.first->offers(candidate.second, kept)) return std::ptrdiff_t{0};
    return std::ranges::count_if(members,
                                 [&](const Member& m) { return m.offers(candidate.second, kept); });
  };
  const auto& [member, variant] = *std::ranges::max_element(candidates, {}, cells_served);
  const Offer& offer = member->site.offers.at(variant);
  const TunedCell& cell = member->cell;
  return {cell.device, cell.model,     cell.backend,     site, member->site.operation,
          variant,     offer.numerics, offer.fingerprint};
}

}  // namespace

std::vector<Fallback> settle_classes(std::span<TunedCell> cells,
                                     std::vector<std::string>& warnings) {
  std::map<std::array<std::string, 3>, Members> groups;
  for (TunedCell& cell : cells) {
    for (auto& [name, site] : cell.sites) {
      groups[{cell.device, cell.model, name}].push_back({cell, site});
    }
  }
  std::vector<Fallback> fallbacks;
  for (const auto& [key, members] : groups) {
    const auto& [device, model, site] = key;
    const Class kept = common_class(members, site);
    std::vector<std::string> replaced;
    for (const Member& member : members) {
      const std::string variant = best_of(kept, member, members);
      if (variant == member.choice) continue;
      replace_choice(member, variant);
      if (member.site.idle) continue;
      replaced.push_back(fmt::format("{} replaces {} of run {}", variant, member.choice,
                                     member.cell.evidence.run));
    }
    if (!replaced.empty()) {
      warnings.push_back(fmt::format(
          "the tunes of {} on {} disagree on the numerics of {}, so the table keeps {}: {}. "
          "`abba dispatch check --measure` times the result",
          model, device, site, kept.name(), fmt::join(replaced, ", ")));
    }
    if (kept != Class{}) fallbacks.push_back(fallback_of(kept, members, site));
  }
  return fallbacks;
}

}  // namespace abba::results
