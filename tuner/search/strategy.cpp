#include "tuner/search/strategy.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace abba::tuner {
namespace {

class Exhaustive final : public Strategy {
 public:
  Exhaustive(size_t variants, uint64_t seed) : waiting_(variants), taken_(variants) {
    std::iota(waiting_.begin(), waiting_.end(), 0);
    std::shuffle(waiting_.begin(), waiting_.end(), std::mt19937_64(seed));
  }

  std::optional<size_t> next(std::span<const Observation> seen) override {
    for (; noted_ < seen.size(); ++noted_) taken_[seen[noted_].variant] = true;
    while (!waiting_.empty()) {
      const size_t variant = waiting_.back();
      waiting_.pop_back();
      if (!taken_[variant]) return variant;
    }
    return std::nullopt;
  }

 private:
  std::vector<size_t> waiting_;
  std::vector<bool> taken_;
  size_t noted_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> exhaustive_strategy(const sdk::Site& site, uint64_t seed,
                                              std::optional<int64_t>) {
  return std::make_unique<Exhaustive>(site.variants.size(), seed);
}

}  // namespace abba::tuner
