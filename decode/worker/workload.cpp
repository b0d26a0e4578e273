#include "decode/worker/workload.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "variants/checks/checks.hpp"
#include "variants/fingerprint.hpp"

namespace abba::decode {
namespace {

template <class Named>
std::string names_of(const std::vector<Named>& items) {
  std::vector<std::string_view> names(items.size());
  std::ranges::transform(items, names.begin(),
                         [](const Named& item) -> std::string_view { return item.name; });
  return fmt::format("{}", fmt::join(names, ", "));
}

template <class Named>
const Named* find_named(const std::vector<Named>& items, const std::string& name) {
  const auto found = std::ranges::find(items, name, &Named::name);
  return found == items.end() ? nullptr : &*found;
}

// A tied head reads the embedding's table, which another order would put in memory twice.
bool doubles_a_table(const Variant& variant, const Site& site, const Model& model,
                     const Capabilities& device) {
  return std::holds_alternative<Embed>(site.call) && !model.head.present() &&
         variant.order != default_variant(site.call, device).order;
}

sdk::Site describe_site(const Site& site, const Model& model, const Capabilities& device,
                        const UserKernels& kernels) {
  const Signature signature = signature_of(site.call);
  sdk::Site described{.name = site.name,
                      .default_variant = default_variant(site.call, device).name,
                      .operation = signature.operation,
                      .shape = signature.shape,
                      .types = signature.types};
  for (const Variant* variant : variants_for(site.call, device)) {
    if (kernels.owns(*variant)) continue;  // It may be for another site of this shape.
    described.variants.push_back(
        {variant->name, variant->numerics, variant->fingerprint, variant->parameters,
         variant->skipped_by_default || !suits_rows(*variant, site.call, device) ||
             doubles_a_table(*variant, site, model, device)});
  }
  return described;
}

sdk::Site describe_site(const StepSite& site) {
  sdk::Site described{
      .name = site.name, .default_variant = site.default_variant, .operation = site.name};
  for (const std::string& name : site.variants) {
    described.variants.push_back(
        {name, "exact", fingerprint_of("", name), {}, std::ranges::count(site.skipped, name) > 0});
  }
  return described;
}

// Each is asked of the first of its second variants that the site has.
std::vector<sdk::Question> standing_questions(const std::vector<sdk::Site>& sites) {
  std::vector<sdk::Question> questions;
  const auto ask = [&](const char* title, const char* name, const char* a,
                       std::initializer_list<const char*> others) {
    const sdk::Site* site = find_named(sites, name);
    if (site == nullptr || find_named(site->variants, a) == nullptr) return;
    for (const char* b : others) {
      if (find_named(site->variants, b) == nullptr) continue;
      questions.push_back({title, name, a, b});
      return;
    }
  };
  ask("full against chunked staging", "ffn_down", "full",
      {"chunked-8704", "chunked-2048", "chunked-256"});
  ask("256 against 1,024 threads", "ffn_norm", "tree-256", {"tree-1024"});
  ask("flat against strided", "translate", "flat", {"strided"});
  return questions;
}

// A variant far from the rows that it is for can take minutes over one race.
void skip_races_at_other_rows(sdk::Description& description, const std::vector<Site>& sites,
                              const Capabilities& device) {
  std::set<std::pair<std::string, std::string>> unsuited;
  for (const Site& site : sites) {
    for (const Variant* variant : variants_for(site.call, device)) {
      if (!suits_rows(*variant, site.call, device)) unsuited.emplace(site.name, variant->name);
    }
  }
  for (const auto& [name, plan] : description.plans) {
    if (std::ranges::any_of(plan, [&](const auto& choice) { return unsuited.contains(choice); })) {
      description.skipped_plans.push_back(name);
    }
  }
  std::erase_if(description.questions, [&](const sdk::Question& question) {
    return unsuited.contains({question.site, question.a}) ||
           unsuited.contains({question.site, question.b});
  });
}

// These serve one row of a prompt, so in a long one no variant of theirs can gain what a race
// shows.
void skip_sites_of_one_row(std::vector<sdk::Site>& sites, const Cell& cell) {
  constexpr int kLongPrompt = 512;
  if (cell.phase != Phase::prefill || cell.context < kLongPrompt) return;
  for (sdk::Site& site : sites) {
    if (site.name != "translate" && site.name != "head" && site.name != "sample") continue;
    for (sdk::Variant& variant : site.variants) {
      if (variant.name != site.default_variant) variant.skipped_by_default = true;
    }
  }
}

// A float64 reference follows each token of a sequence, which takes minutes for a whole pass.
Call with_few_tokens(Call call) {
  static constexpr int kMostCheckedTokens = 64;
  std::visit(
      [](auto& arguments) {
        if constexpr (requires { arguments.batch.tokens; }) {
          arguments.batch.tokens = std::min(arguments.batch.tokens, kMostCheckedTokens);
        }
      },
      call);
  if (auto* net = std::get_if<DeltaNet>(&call))
    net->tokens = std::min(net->tokens, kMostCheckedTokens);
  return call;
}

}  // namespace

Workload::Workload(std::shared_ptr<LoadedModel> loaded, const Cell& cell, UserKernels& kernels)
    : loaded_(std::move(loaded)),
      kernels_(kernels),
      state_(device(), model(), cell, cell.context + kRewoundSteps,
             main_pass(cell, kMaxPass).tokens),
      description_{
          .workload = identity_of(model()), .seeded = model().seeded, .repeatable_decode = true} {
  const Capabilities capabilities = device().capabilities();
  Plan& plain = description_.plans["plain"];
  Plan& former = description_.plans[sdk::kFormerDefault];
  const auto calls = calls_by_site(weights(), state_);
  for (const Site& site : sites_) {
    sdk::Site& described =
        description_.sites.emplace_back(describe_site(site, model(), capabilities, kernels));
    for (const Variant* variant : kernels.offer(device(), site.name, calls.at(site.name))) {
      described.variants.push_back(
          {variant->name, variant->numerics, variant->fingerprint, variant->parameters});
    }
    plain[site.name] = plain_variant(site.call, capabilities).name;
    former[site.name] = former_default_variant(site.call, capabilities).name;
  }
  for (const StepSite& site : step_sites_of(model(), capabilities, cell)) {
    description_.sites.push_back(describe_site(site));
    plain[site.name] = site.variants.front();
  }
  description_.questions = standing_questions(description_.sites);
  skip_races_at_other_rows(description_, sites_, capabilities);
  skip_sites_of_one_row(description_.sites, cell);
}

Plan Workload::accept(Plan plan) const {
  for (const auto& [name, variant] : plan) {
    const sdk::Site* site = find_named(description_.sites, name);
    if (site == nullptr) {
      throw sdk::Failure(sdk::FailureKind::kInvalidPlan,
                         fmt::format("{} has no site '{}'; it has {}", model().name, name,
                                     names_of(description_.sites)));
    }
    if (find_named(site->variants, variant) == nullptr) {
      throw sdk::Failure(sdk::FailureKind::kInvalidPlan,
                         fmt::format("site {} has no variant '{}' here; it has {}", name, variant,
                                     names_of(site->variants)));
    }
    kernels_.load(name, variant);
  }
  for (const StepSite& site : step_sites_of(model(), device().capabilities(), cell())) {
    plan.emplace(site.name, site.default_variant);
  }
  return plan;
}

UserKernels::Verdict Workload::check_kernels(const Plan& plan) {
  UserKernels::Verdict worst;
  for (const auto& [site, variant] : plan) {
    UserKernels::Verdict verdict = kernels_.check(site, variant);
    if (!verdict.failure.empty()) return verdict;
    worst.tolerance_used = std::max(worst.tolerance_used, verdict.tolerance_used);
  }
  return worst;
}

double Workload::tolerance_used(const std::string& site, const Call& call, const Variant& variant) {
  if (kernels_.owns(variant)) return 0;
  // A fusion changes a site's call, and so its signature.
  const Signature signature = signature_of(call);
  const std::pair key(site + " " + signature.shape + " " + signature.types, &variant);
  if (!tolerances_.contains(key)) {
    weights().evict_spare_layouts();
    tolerances_[key] = ShapeCheck(device(), with_few_tokens(call)).tolerance_used(variant);
  }
  return tolerances_.at(key);
}

double Workload::tolerance_used(const Schedule& schedule) {
  double worst = 0;
  for (const Launch& launch : schedule.launches) {
    worst = std::max(worst, tolerance_used(launch.site, launch.call, *launch.variant));
  }
  return worst;
}

void Workload::check_ahead(const Plan& plan) {
  for (const Site& site : sites_) {
    if (!plan.contains(site.name)) continue;
    for (const Variant* variant : variants_for(site.call, device().capabilities())) {
      const auto adds_order = [&](const std::string& bank) {
        return weights().adds_order({bank, variant->order});
      };
      if (variant->name == plan.at(site.name) && std::ranges::any_of(site.banks, adds_order)) {
        tolerance_used(site.name, site.call, *variant);
      }
    }
  }
}

}  // namespace abba::decode
