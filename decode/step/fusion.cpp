#include "decode/step/fusion.hpp"

#include <algorithm>

namespace abba::decode {
namespace {

std::vector<Operation> rewritten(std::span<Operation> operations, const Fusion& fusion,
                                 const FusionTarget& target) {
  std::vector<Operation> result;
  while (!operations.empty()) {
    std::optional<Fused> fused = fusion.match(operations, target);
    result.push_back(std::move(fused ? fused->operation : operations.front()));
    operations = operations.subspan(fused ? fused->replaced : 1);
  }
  return result;
}

// A site is one signature. A second under the same name, as mixed encodings give, is "name_2".
void number_sites(std::span<Operation> operations) {
  std::map<std::string, std::vector<Signature>> signatures;
  for (Operation& operation : operations) {
    std::vector<Signature>& seen = signatures[operation.site];
    const Signature signature = signature_of(operation.call);
    const auto number = std::ranges::find(seen, signature) - seen.begin();
    if (number == std::ssize(seen)) seen.push_back(signature);
    if (number > 0) operation.site.append("_").append(std::to_string(number + 1));
  }
}

const Variant* variant_of(const Operation& operation, const Plan& plan,
                          const Capabilities& device) {
  if (!plan.contains(operation.site)) return &default_variant(operation.call, device);
  const std::string& name = plan.at(operation.site);
  for (const Variant* variant : variants_for(operation.call, device)) {
    if (variant->name == name) return variant;
  }
  refuse("site " + operation.site, "has no variant " + name);
}

void choose_variants(std::span<Operation> operations, const Plan& plan,
                     const Capabilities& device) {
  std::map<std::string, const Variant*> chosen;
  for (Operation& operation : operations) {
    const Variant*& variant = chosen[operation.site];
    if (variant == nullptr) variant = variant_of(operation, plan, device);
    operation.variant = variant;
  }
}

bool is_on(const Fusion& fusion, const Plan* plan) {
  if (fusion.decider != Fusion::Decider::plan) return true;
  const auto choice = plan->find(std::string(fusion.site));
  return choice != plan->end() && choice->second == kFused;
}

}  // namespace

std::vector<Operation> fuse(std::vector<Operation> operations, const Plan* plan,
                            const FusionTarget& target) {
  const auto apply = [&](Fusion::Decider decider) {
    for (const Fusion* fusion : kFusions) {
      if (fusion->decider != decider || !is_on(*fusion, plan)) continue;
      operations = rewritten(operations, *fusion, target);
    }
  };
  apply(Fusion::Decider::model);
  number_sites(operations);
  if (plan == nullptr) return operations;
  apply(Fusion::Decider::plan);
  choose_variants(operations, *plan, target.device);
  apply(Fusion::Decider::variants);
  return operations;
}

}  // namespace abba::decode
