#include "tuner/space/plans.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/json_text.hpp"
#include "variants/table/json_table.hpp"
#include "variants/table/kernel_names.hpp"

namespace abba::tuner {
namespace {

using sdk::Json;

template <class Item>
const Item* find_named(const std::vector<Item>& items, std::string_view name) {
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const Item& item) { return item.name == name; });
  return found == items.end() ? nullptr : &*found;
}

template <class Item>
std::string names_of(const std::vector<Item>& items) {
  std::string names;
  for (const Item& item : items) names += (names.empty() ? "" : ", ") + item.name;
  return fmt::format("{:.400}", names);
}

template <class Item>
void require_distinct_names(const std::vector<Item>& items, const std::string& what) {
  std::set<std::string_view> seen;
  for (const Item& item : items) {
    if (item.name.empty()) throw std::invalid_argument(what + " has no name");
    if (!seen.insert(item.name).second) {
      throw std::invalid_argument(fmt::format("{} is listed twice: '{}'", what, item.name));
    }
  }
}

Plan completed(const sdk::Description& description, const Plan& partial) {
  for (const auto& [site, variant] : partial) variant_named(site_named(description, site), variant);
  return with(default_plan(description), partial);
}

// Tables of the first release name a model in the Hugging Face cache by its snapshot's hash, as in
// HASH/config.json@SHAPE, where the worker now says owner/name@SHAPE.
std::string_view model_in(const table::JsonTable& table, std::string_view workload) {
  constexpr size_t kHashDigits = 40;
  const size_t at = workload.rfind('@');
  if (at == workload.npos || workload.find('/') == workload.npos) return workload;
  std::string_view name = workload;
  for (const table::Entry& entry : table.entries()) {
    const std::string_view model = entry.key.model;
    if (model == workload) return workload;
    if (model.find_first_not_of("0123456789abcdef") == kHashDigits &&
        model.ends_with(workload.substr(at))) {
      name = model;
    }
  }
  return name;
}

// A tune with weights chooses for all of a command's figures, under the name of its space. Null if
// the table has no such choice, or has one for this very figure.
const table::Entry* weighted_entry_in(const table::JsonTable& table,
                                      const sdk::Description& description, const sdk::Cell& cell) {
  if (!cell.extra.contains("figure") || !cell.extra["figure"].is_string()) return nullptr;
  const std::string figure = '/' + cell.extra["figure"].get<std::string>();
  const table::Entry* found = nullptr;
  for (const table::Entry& entry : table.entries()) {
    if (entry.key.model == description.workload) return nullptr;
    const bool is_of_space = std::string(entry.key.model) + figure == description.workload;
    if (is_of_space && !entry.is_fallback) found = &entry;
  }
  return found;
}

ResolvedPlan from_table(const table::JsonTable& table, const sdk::Description& description,
                        const sdk::Cell& cell) {
  ResolvedPlan resolved{default_plan(description)};
  const std::string& device = description.environment.at("device");
  const table::Entry* weighted = weighted_entry_in(table, description, cell);
  const std::string_view model =
      weighted ? weighted->key.model : model_in(table, description.workload);
  const std::string_view phase = weighted ? weighted->key.phase : cell.phase;
  std::vector<std::string> held;  // Fallbacks that the default's class cannot serve.
  for (const sdk::Site& site : description.sites) {
    const table::Key key{device,    model,          phase,      cell.sampling,
                         site.name, site.operation, site.shape, site.types};
    const table::Choice choice = look_up(table.entries(), key, cell.batch, cell.context);
    if (choice.match == table::Match::kFallback) resolved.fallbacks.push_back(site.name);
    if (choice.entry == nullptr) resolved.left_open.insert(site.name);
    if (choice.takes_default(variant_named(site, site.default_variant).numerics)) continue;
    const table::Entry* entry = choice.entry;
    if (entry->is_fallback) held.push_back(fmt::format("{} runs {}", site.name, entry->variant));
    const sdk::Variant* variant = find_named(site.variants, entry->variant);
    if (variant != nullptr) resolved.plan[site.name] = variant->name;
    if (variant == nullptr || variant->fingerprint != entry->fingerprint) {
      resolved.stale.push_back(site.name);
    }
  }
  if (!resolved.stale.empty()) {
    resolved.warning = fmt::format("the table is stale: its variant for {} has changed or gone",
                                   fmt::join(resolved.stale, ", "));
  } else if (!resolved.fallbacks.empty()) {
    const bool all = resolved.fallbacks.size() == description.sites.size();
    const bool of_command = description.environment.contains("figure_from") &&
                            !description.environment.contains("takes");
    resolved.warning =
        fmt::format("fell back to the default for {}: the table has no entry for {} on {}{}",
                    all ? "every site" : fmt::to_string(fmt::join(resolved.fallbacks, ", ")),
                    description.workload, device,
                    of_command ? ""
                               : fmt::format(" at {}, batch {}, context {}, {}", cell.phase,
                                             cell.batch, cell.context, cell.sampling));
    if (!held.empty()) {
      resolved.warning +=
          fmt::format("; but to keep the table's numerics, {}", fmt::join(held, ", "));
    }
  }
  return resolved;
}

ResolvedPlan from_file(const std::string& path, const sdk::Description& description,
                       const sdk::Cell& cell) {
  Json json = base::read_json_file(path);
  if (json.contains("format") || json.contains("entries")) {
    return from_table(table::JsonTable(std::move(json)), description, cell);
  }
  const Json& plan = json.contains("plan") && json["plan"].is_object() ? json["plan"] : json;
  const auto is_name = [](const Json& value) { return value.is_string(); };
  if (!plan.is_object() || !std::all_of(plan.begin(), plan.end(), is_name)) {
    throw std::invalid_argument(R"(neither a dispatch table nor an object of "site": "variant")");
  }
  ResolvedPlan resolved{completed(description, plan.get<Plan>())};
  for (const sdk::Site& site : description.sites) {
    if (!plan.contains(site.name)) resolved.left_open.insert(site.name);
  }
  return resolved;
}

}  // namespace

void check_description(const sdk::Description& description) {
  try {
    if (description.workload.empty()) throw std::invalid_argument("'workload' is empty");
    const auto device = description.environment.find("device");
    if (device == description.environment.end() || device->second.empty()) {
      throw std::invalid_argument("'environment' names no 'device'");
    }
    require_distinct_names(description.sites, "a site");
    for (const sdk::Site& site : description.sites) {
      require_distinct_names(site.variants, "a variant of " + site.name);
      variant_named(site, site.default_variant);
    }
    for (const auto& [name, plan] : description.plans) completed(description, plan);
    for (const sdk::Question& question : description.questions) {
      completed(description, {{question.site, question.a}});
      completed(description, {{question.site, question.b}});
    }
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("the worker's description: {}", error.what()));
  }
}

const sdk::Site& site_named(const sdk::Description& description, const std::string& name) {
  if (const sdk::Site* site = find_named(description.sites, name)) return *site;
  throw std::invalid_argument(
      fmt::format("there is no site '{}'; the sites are {}", name, names_of(description.sites)));
}

const sdk::Variant& variant_named(const sdk::Site& site, const std::string& name) {
  if (const sdk::Variant* variant = find_named(site.variants, name)) return *variant;
  throw std::invalid_argument(fmt::format("site {} has no variant '{}'; it has {}", site.name, name,
                                          names_of(site.variants)));
}

const std::string& numerics_of(const sdk::Description& description, const std::string& site,
                               const std::string& variant) {
  return variant_named(site_named(description, site), variant).numerics;
}

std::map<std::string, std::vector<std::pair<std::string, std::string>>> user_variants(
    const sdk::Description& description) {
  std::map<std::string, std::vector<std::pair<std::string, std::string>>> found;
  for (const auto& [key, source] : description.environment) {
    if (!key.starts_with(table::kSourceKey)) continue;
    const std::string kernel = key.substr(std::string_view(table::kSourceKey).size());
    for (const sdk::Site& site : description.sites) {
      for (const sdk::Variant& variant : site.variants) {
        if (table::kernel_of(variant.name) == kernel)
          found[kernel].emplace_back(site.name, variant.name);
      }
    }
    if (found.contains(kernel)) continue;
    throw std::invalid_argument(
        fmt::format("the operation, sites, encodings and constraints of {} fit no site of {}; "
                    "`abba kernel list` shows those",
                    kernel, description.workload));
  }
  return found;
}

Plan default_plan(const sdk::Description& description) {
  Plan plan;
  for (const sdk::Site& site : description.sites) plan[site.name] = site.default_variant;
  return plan;
}

Plan with(Plan plan, const Plan& changes) {
  for (const auto& [site, variant] : changes) plan[site] = variant;
  return plan;
}

Plan difference(const Plan& plan, const Plan& other) {
  Plan changes;
  std::set_difference(plan.begin(), plan.end(), other.begin(), other.end(),
                      std::inserter(changes, changes.end()));
  return changes;
}

std::optional<bool> has_former_class(const sdk::Description& description, const Plan& choices) {
  const auto former = description.plans.find(sdk::kFormerDefault);
  if (former == description.plans.end()) return std::nullopt;
  std::optional<bool> found;
  for (const auto& [name, old_default] : former->second) {
    const sdk::Site& site = site_named(description, name);
    const std::string& old_class = variant_named(site, old_default).numerics;
    if (!choices.contains(name) ||
        old_class == variant_named(site, site.default_variant).numerics) {
      continue;
    }
    // Old choices may name a variant that is gone.
    if (const sdk::Variant* chosen = find_named(site.variants, choices.at(name))) {
      if (chosen->numerics == old_class) return true;
      found = false;
    }
  }
  return found;
}

ResolvedPlan resolve_plan(const std::string& name_or_file, const sdk::Description& description,
                          const sdk::Cell& cell) {
  if (name_or_file == "default") return {default_plan(description)};
  if (const auto named = description.plans.find(name_or_file); named != description.plans.end()) {
    return {completed(description, named->second)};
  }
  if (std::error_code error; !std::filesystem::exists(name_or_file, error)) {
    Plan of_users;
    for (const auto& [kernel, choices] : user_variants(description)) {
      for (const auto& [site, variant] : choices) {
        if (name_or_file == kKernelsPlan || name_or_file == kernel || name_or_file == variant) {
          of_users.emplace(site, variant);
        }
      }
    }
    if (!of_users.empty()) return {completed(description, of_users)};
    std::set<std::string> names{"default"};
    for (const auto& [name, plan] : description.plans) names.insert(name);
    throw std::invalid_argument(fmt::format("'{}' is neither a file nor a plan ({})", name_or_file,
                                            fmt::join(names, ", ")));
  }
  try {
    return from_file(name_or_file, description, cell);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", name_or_file, error.what()));
  }
}

}  // namespace abba::tuner
