#include "variants/registry.hpp"

#include "kernels/common/require.hpp"
#include "variants/catalogue.hpp"

namespace abba {
namespace {

// The first of `names` that applies; failing that, the first variant that does.
const Variant& preferred(const Call& call, const Capabilities& device,
                         std::initializer_list<std::string_view> names) {
  const std::vector<const Variant*> variants = variants_for(call, device);
  if (variants.empty()) refuse(signature_of(call).operation, "has no variant for this call");
  for (const std::string_view name : names) {
    for (const Variant* variant : variants) {
      if (variant->name == name) return *variant;
    }
  }
  return *variants.front();
}

}  // namespace

std::span<const Variant> all_variants() {
  static const std::vector<Variant> kVariants = make_catalogue();
  return kVariants;
}

std::vector<const Variant*> variants_for(const Call& call, const Capabilities& device) {
  std::vector<const Variant*> found;
  for (const Variant& variant : all_variants()) {
    if (variant.applies(call, device)) found.push_back(&variant);
  }
  return found;
}

const Variant& default_variant(const Call& call, const Capabilities& device) {
  if (device.backend == Backend::cpu) {
    return preferred(call, device,
                     {"lookup-4", "strip-4", "tree-256", "strided", "runs-64", "panel-32"});
  }
  if (const auto* gemv = std::get_if<Gemv>(&call)) {
    if (is_dense(gemv->weights.encoding)) {
      return preferred(call, device, {"tensor-warps-16", "tensor-warps-8"});
    }
    // With many rows the traffic is in x, which more tiles a block share.
    if (gemv->rows > 1) return preferred(call, device, {"tensor-2", "tensor-1"});
    return preferred(call, device,
                     {"tensor-chained", "tensor-bulk-1", "tensor-bulk-2", "tensor-1", "tensor-2"});
  }
  if (const auto* norm = std::get_if<Norm>(&call); norm != nullptr && norm->rows == 1) {
    return preferred(call, device, {"tree-1024-chained", "tree-1024"});
  }
  // In tiles, an embedding shares its memory with a head that is tied to it.
  return preferred(
      call, device,
      {"tiles-256", "tree-1024", "strided", "tensor-64-ahead", "scalar-64", "parts-64"});
}

const Variant& plain_variant(const Call& call, const Capabilities& device) {
  return preferred(call, device, {"full", "tree-1024", "threads-1024", "flat", "split"});
}

}  // namespace abba
