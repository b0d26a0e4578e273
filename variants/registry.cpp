#include "variants/registry.hpp"

#include <algorithm>
#include <deque>

#include "kernels/common/require.hpp"
#include "variants/catalogue.hpp"
#include "variants/default_conditions.hpp"

namespace abba {
namespace {

struct Preference {
  Backend backend;
  std::string_view name;
  bool (*suits)(const Call&);
};

// The build writes these from list/variants.cmake.
constexpr Preference kDefaults[] = {
#include "default.inc"
};
constexpr Preference kFormerDefaults[] = {
#include "former.inc"
};
constexpr Preference kPlain[] = {
#include "plain.inc"
};

// The first of `preferences` that applies; failing that, `otherwise`, or the first variant that
// does.
const Variant& preferred(const Call& call, const Capabilities& device,
                         std::span<const Preference> preferences,
                         const Variant* otherwise = nullptr) {
  const std::vector<const Variant*> variants = variants_for(call, device);
  if (variants.empty()) refuse(signature_of(call).operation, "has no variant for this call");
  for (const Preference& preference : preferences) {
    if (preference.backend != device.backend || !preference.suits(call)) continue;
    for (const Variant* variant : variants) {
      if (variant->name == preference.name) return *variant;
    }
  }
  return otherwise != nullptr ? *otherwise : *variants.front();
}

template <class Arguments>
int64_t rows_of(const Arguments& call) {
  if constexpr (requires { call.batch; }) {
    return call.batch.rows();
  } else if constexpr (requires { call.sequences; }) {
    return call.sequences * call.tokens;
  } else {
    return call.rows;
  }
}

std::deque<Variant>& added_variants() {
  static std::deque<Variant> variants;
  return variants;
}

}  // namespace

const Variant& add_variant(Variant variant) {
  return added_variants().emplace_back(std::move(variant));
}

std::span<const Variant> all_variants() {
  static const std::vector<Variant> kVariants = make_catalogue();
  return kVariants;
}

std::vector<const Variant*> variants_for(const Call& call, const Capabilities& device) {
  std::vector<const Variant*> found;
  for (const Variant& variant : all_variants()) {
    if (variant.applies(call, device)) found.push_back(&variant);
  }
  for (const Variant& variant : added_variants()) {
    if (variant.applies(call, device)) found.push_back(&variant);
  }
  return found;
}

bool suits_rows(const Variant& variant, const Call& call, const Capabilities& device) {
  // A mixer for prompts runs the decode's kernel, whatever the batch.
  const auto* attention = std::get_if<Attention>(&call);
  const auto* delta_net = std::get_if<DeltaNet>(&call);
  const bool mixes_one_token = (attention != nullptr && attention->batch.tokens == 1) ||
                               (delta_net != nullptr && delta_net->tokens == 1);
  if (mixes_one_token && variant.fewest_rows > 1) return false;

  const Variant& by_default = default_variant(call, device);
  const auto rows = std::clamp<int64_t>(
      std::visit([](const auto& arguments) { return rows_of(arguments); }, call),
      by_default.fewest_rows, by_default.most_rows);
  return variant.fewest_rows <= rows && rows <= variant.most_rows;
}

const Variant& default_variant(const Call& call, const Capabilities& device) {
  return preferred(call, device, kDefaults);
}

const Variant& former_default_variant(const Call& call, const Capabilities& device) {
  return preferred(call, device, kFormerDefaults, &default_variant(call, device));
}

const Variant& plain_variant(const Call& call, const Capabilities& device) {
  return preferred(call, device, kPlain);
}

}  // namespace abba
