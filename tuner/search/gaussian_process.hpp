#pragma once

#include <span>
#include <vector>

#include "tuner/search/variant_coordinates.hpp"

namespace abba::tuner {

// Predicts the scores of variants from those of others. Two variants correlate by
// exp(-sum of weight * difference), over the features of the space.
class GaussianProcess {
 public:
  struct Evidence {
    std::vector<size_t> variants;
    std::vector<double> scores;  // Higher is better.
  };

  explicit GaussianProcess(const VariantCoordinates& space);

  // Moves the weights and the noise towards those that best explain the evidence.
  void learn(const Evidence& evidence);
  // By how much each candidate is expected to beat the best score.
  std::vector<double> expected_improvements(const Evidence& evidence,
                                            std::span<const size_t> candidates) const;

 private:
  const VariantCoordinates& space_;
  std::vector<double> prior_;  // Logarithms: a weight for each feature, and last the noise.
  std::vector<double> settings_;
};

}  // namespace abba::tuner
