#pragma once

// Plans, and the names and files that stand for them. Refusals are std::invalid_argument.

#include <set>
#include <string>
#include <vector>

#include "sdk/worker.hpp"

namespace abba::tuner {

using sdk::Plan;

void check_description(const sdk::Description& description);

const sdk::Site& site_named(const sdk::Description& description, const std::string& name);
const sdk::Variant& variant_named(const sdk::Site& site, const std::string& name);
const std::string& numerics_of(const sdk::Description& description, const std::string& site,
                               const std::string& variant);

// Each of the users' kernels that the worker has, with its sites and their variants. Refuses one
// that has none.
std::map<std::string, std::vector<std::pair<std::string, std::string>>> user_variants(
    const sdk::Description& description);
// The plan with each such kernel's first variant at each of its sites.
inline constexpr const char* kKernelsPlan = "kernels";

Plan default_plan(const sdk::Description& description);
// `plan` with `changes` applied.
Plan with(Plan plan, const Plan& changes);
// The entries of `plan` that `other` lacks.
Plan difference(const Plan& plan, const Plan& other);

// Of the sites where the default has left the former default's class: true if `choices` has that
// class at any, false if it has only other classes there, and nothing if it has none of those
// sites.
std::optional<bool> has_former_class(const sdk::Description& description, const Plan& choices);

struct ResolvedPlan {
  Plan plan;  // Every site.
  // For a table: the sites that it has no entry for, and those whose kernel has changed since.
  std::vector<std::string> fallbacks, stale;
  std::string warning;              // Says either in words.
  std::set<std::string> left_open;  // The sites that a file says nothing of.
};

// Takes "default", one of the worker's plan names, a dispatch table, the output of `tune --json`,
// or a file of {"site": "variant"}.
ResolvedPlan resolve_plan(const std::string& name_or_file, const sdk::Description& description,
                          const sdk::Cell& cell);

}  // namespace abba::tuner
