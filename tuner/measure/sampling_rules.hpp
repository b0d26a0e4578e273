#pragma once

#include <cstdint>
#include <optional>

namespace abba::tuner {

// What the user may ask of every comparison. Whatever is empty is left to abba.
struct SamplingRules {
  std::optional<int64_t> warm_up;         // Untimed runs of each fresh instance, at least.
  std::optional<int64_t> min_replicates;  // Before a verdict, or before a variant is chosen.
};

}  // namespace abba::tuner
