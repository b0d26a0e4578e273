#include "variants/dispatch.hpp"

#include <algorithm>

#include "kernels/common/require.hpp"
#include "variants/fingerprint.hpp"

namespace abba {
namespace {

bool is_built([[maybe_unused]] std::string_view backend) {
#ifdef ABBA_HAS_CUDA
  if (backend == "cuda") return true;
#endif
  return backend == "cpu";
}

std::string_view problem_of(const table::Entry& entry) {
  if (entry.fingerprint.empty()) return "has no fingerprint";
  // A fusion or a launch mode has no kernel of its own.
  if (entry.fingerprint == fingerprint_of("", entry.variant)) return "";
  std::string_view problem = "is gone";
  for (const Variant& variant : all_variants()) {
    if (variant.fingerprint == entry.fingerprint) return "";
    if (variant.name == entry.variant) {
      problem = "has changed, or was tuned with another compiler, flags or architectures";
    }
  }
  return problem;
}

}  // namespace

Dispatched choose_variant(std::span<const table::Entry> entries, table::Key key, int64_t batch,
                          int64_t context, const Call& call, const Capabilities& device) {
  const Signature signature = signature_of(call);
  key.operation = signature.operation;
  key.shape = signature.shape;
  key.types = signature.types;
  const table::Choice choice = look_up(entries, key, batch, context);
  const Variant& by_default = default_variant(call, device);
  if (choice.takes_default(by_default.numerics)) return {&by_default, choice.match};
  // A table can hold two versions of a user's kernel.
  const Variant* named = nullptr;
  for (const Variant* variant : variants_for(call, device)) {
    if (variant->name != choice.entry->variant) continue;
    if (named == nullptr || variant->fingerprint == choice.entry->fingerprint) named = variant;
  }
  if (named != nullptr) return {named, choice.match};
  refuse("site " + std::string(key.site),
         "has no variant " + std::string(choice.entry->variant) + ", which the table names");
}

std::string why_stale(std::span<const table::Entry> entries) {
  for (const table::Entry& entry : entries) {
    const std::string_view problem = is_built(entry.backend) ? problem_of(entry) : "";
    if (problem.empty()) continue;
    return std::string(entry.variant) + " at " + std::string(entry.key.site) + " of " +
           std::string(entry.key.model) + " " + std::string(problem);
  }
  return "";
}

}  // namespace abba
