#pragma once

// What a line of variants.cmake becomes in the catalogue that the build writes.

#include <string_view>

#include "variants/registry.hpp"

namespace abba {

struct Listing {
  std::string_view name;
  std::string_view numerics;
  std::string_view parameter;  // empty if the kernel has none
  int value;
  Backend backend;
  Order order;
  bool chained;
  bool skipped_by_default;
  int fewest_rows, most_rows;
  std::string_view code;             // the kernel's functions, with spaces between
  bool (*reads)(const Descriptor&);  // null if the call has no weights
  bool (*applies)(const Call&, const Capabilities&);
  void (*run)(const Call&, Queue);
};

// A kernel that reads weights gives a variant for each encoding, with the fingerprint of that
// encoding's code alone.
std::vector<Variant> variants_of(std::span<const Listing> listings);

}  // namespace abba
