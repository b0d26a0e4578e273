#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sdk/worker.hpp"

namespace abba::tuner {

// A site's variants as points, placed by their parameters alone.
class VariantCoordinates {
 public:
  explicit VariantCoordinates(std::span<const sdk::Variant> variants);

  size_t size() const { return size_; }
  // None if no parameter tells two variants apart.
  size_t features() const { return features_.size(); }
  // Two variants differ in a feature by the gap between their coordinates, or by 1 at most.
  float coordinate(size_t variant, size_t feature) const {
    const Feature& chosen = features_[feature];
    return chosen.by_level[levels_[chosen.parameter][variant]];
  }
  // For every variant, the number of parameters in which it differs from `centre`.
  std::vector<uint32_t> distances_from(size_t centre) const;

 private:
  struct Feature {
    size_t parameter = 0;
    std::vector<float> by_level;
  };

  void add_parameter(std::span<const sdk::Json> sorted_values, std::vector<uint32_t> levels);

  size_t size_ = 0;
  std::vector<std::vector<uint32_t>> levels_;  // By parameter and variant: the rank of its value.
  std::vector<Feature> features_;
};

}  // namespace abba::tuner
