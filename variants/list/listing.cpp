#include "variants/list/listing.hpp"

#include <optional>
#include <sstream>

#include "variants/fingerprint.hpp"

namespace abba {
namespace {

const Matrix* matrix_of(const Call& call) {
  if (const auto* gemv = std::get_if<Gemv>(&call)) return &gemv->weights;
  if (const auto* embed = std::get_if<Embed>(&call)) return &embed->table;
  if (const auto* experts = std::get_if<ExpertGemv>(&call)) return &experts->weights;
  return nullptr;
}

// A kernel that is written for one encoding has no instance for each.
std::string code_for(std::string_view functions, Encoding encoding) {
  std::istringstream names{std::string(functions)};
  std::string code;
  for (std::string name; names >> name;) {
    const std::string instance = name + '<' + std::to_string(static_cast<int>(encoding)) + '>';
    code.append(has_code(instance) ? instance : name).append(" ");
  }
  return code;
}

Variant variant_of(const Listing& listing, std::optional<Encoding> encoding) {
  Variant variant{.name = std::string(listing.name),
                  .backend = listing.backend,
                  .numerics = std::string(listing.numerics),
                  .order = listing.order,
                  .chained = listing.chained,
                  .run = listing.run,
                  .skipped_by_default = listing.skipped_by_default,
                  .fewest_rows = listing.fewest_rows,
                  .most_rows = listing.most_rows};
  if (!listing.parameter.empty()) variant.parameters.emplace(listing.parameter, listing.value);
  variant.fingerprint = fingerprint_of(encoding ? code_for(listing.code, *encoding) : listing.code,
                                       listing.name, variant.parameters);
  variant.applies = [listing, encoding](const Call& call, const Capabilities& device) {
    const Matrix* matrix = matrix_of(call);
    const bool reads_it = matrix == nullptr
                              ? !encoding
                              : matrix->encoding == encoding &&
                                    (listing.order != Order::tiles || can_be_tiled(*matrix));
    return device.backend == listing.backend && reads_it && listing.applies(call, device);
  };
  return variant;
}

}  // namespace

std::vector<Variant> variants_of(std::span<const Listing> listings) {
  std::vector<Variant> variants;
  for (const Listing& listing : listings) {
    if (listing.reads == nullptr) {
      variants.push_back(variant_of(listing, std::nullopt));
      continue;
    }
    for (const Descriptor& format : descriptors()) {
      if (listing.reads(format) && (listing.order != Order::tiles || format.tile_bytes > 0)) {
        variants.push_back(variant_of(listing, format.encoding));
      }
    }
  }
  return variants;
}

}  // namespace abba
