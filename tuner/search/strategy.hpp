#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "sdk/worker.hpp"

namespace abba::tuner {

// A first, cheap look at one variant: an index into the site's variants, and its log speedup over
// the incumbent, or nothing if it failed or may not be chosen.
struct Observation {
  size_t variant = 0;
  std::optional<double> log_speedup;
};

// Chooses which variants of one site get a look. Only the race that follows picks a winner. A
// resumed run replays the search, so choices must follow from the seed and the observations alone.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // A variant not in `seen`, or nothing to end. `seen` opens with the incumbent, at 0, and grows.
  virtual std::optional<size_t> next(std::span<const Observation> seen) = 0;
};

// `most_looks` is how many variants are left of --max-variants, if that is given.
using StrategyFactory = std::function<std::unique_ptr<Strategy>(
    const sdk::Site& site, uint64_t seed, std::optional<int64_t> most_looks)>;

// Looks at every variant, in a seeded order.
std::unique_ptr<Strategy> exhaustive_strategy(const sdk::Site& site, uint64_t seed,
                                              std::optional<int64_t> most_looks);

}  // namespace abba::tuner
