#include "tuner/search/guided_strategy.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "tuner/search/gaussian_process.hpp"

namespace abba::tuner {
namespace {

using Evidence = GaussianProcess::Evidence;

constexpr size_t kMostInASmallSite = 32;
constexpr size_t kRandomLooks = 10;
// The model's cost is cubic in its evidence. Past this many looks it also chooses several at once.
constexpr size_t kMostEvidence = 256;
// The model ranks the nearest neighbours of the best variants, and some others taken at random.
constexpr size_t kLeaders = 6, kNeighboursEach = 60, kStrangers = 200;
constexpr size_t kKeptNeighbours = 1024;
// One look in this many changes a single parameter of a leader, whatever else the model prefers:
// it cannot foresee a narrow peak.
constexpr size_t kClimbEvery = 3;

// Best first. Scores go by rank, so that neither a failure nor a variant that is 100 times slower
// drowns the differences among the best, which the square root stretches.
Evidence evidence_of(std::span<const Observation> seen) {
  std::vector<Observation> ranked(seen.begin(), seen.end());
  std::ranges::stable_sort(ranked, std::greater(), &Observation::log_speedup);
  Evidence evidence;
  const size_t half = kMostEvidence / 2;
  const size_t stride = (std::max(ranked.size(), kMostEvidence) - 1) / half;
  for (size_t i = 0; i < ranked.size(); i += i < half ? 1 : stride) {
    const auto first_tied = std::ranges::lower_bound(ranked, ranked[i].log_speedup, std::greater(),
                                                     &Observation::log_speedup);
    const double rank = static_cast<double>(first_tied - ranked.begin()) + 0.5;
    evidence.variants.push_back(ranked[i].variant);
    evidence.scores.push_back(-std::sqrt(rank / static_cast<double>(ranked.size())));
  }
  return evidence;
}

class Guided final : public Strategy {
 public:
  Guided(VariantCoordinates space, uint64_t seed)
      : space_(std::move(space)), model_(space_), shuffled_(space_.size()), taken_(space_.size()) {
    std::iota(shuffled_.begin(), shuffled_.end(), 0);
    std::shuffle(shuffled_.begin(), shuffled_.end(), std::mt19937_64(seed));
  }

  std::optional<size_t> next(std::span<const Observation> seen) override {
    for (; noted_ < seen.size(); ++noted_) taken_[seen[noted_].variant] = true;
    if (seen.size() == space_.size()) return std::nullopt;
    if (seen.size() < kRandomLooks) return strangers(1).front();
    if (batch_.empty()) choose_batch(seen);
    const size_t variant = batch_.back();
    batch_.pop_back();
    return variant;
  }

 private:
  struct Neighbour {
    size_t variant = 0;
    uint32_t distance = 0;
  };

  std::vector<size_t> strangers(size_t most) {
    std::vector<size_t> found;
    for (size_t step = 0; step < shuffled_.size() && found.size() < most; ++step) {
      cursor_ = (cursor_ + 1) % shuffled_.size();
      if (!taken_[shuffled_[cursor_]]) found.push_back(shuffled_[cursor_]);
    }
    return found;
  }

  // The nearest variants that exist, which constraints may put several changes away.
  std::span<const Neighbour> untaken_neighbours(size_t centre) {
    const auto [place, fresh] = neighbours_.try_emplace(centre);
    std::vector<Neighbour>& nearest = place->second;
    if (fresh) {
      const std::vector<uint32_t> distances = space_.distances_from(centre);
      const size_t wanted = std::min(kKeptNeighbours, space_.size());
      for (uint32_t distance = 0; nearest.size() < wanted; ++distance) {
        for (const size_t variant : shuffled_) {
          if (distances[variant] == distance && nearest.size() < wanted) {
            nearest.push_back({variant, distance});
          }
        }
      }
    }
    std::erase_if(nearest, [&](const Neighbour& neighbour) { return taken_[neighbour.variant]; });
    return nearest;
  }

  std::vector<size_t> candidates_around(std::span<const size_t> leaders, bool climbing) {
    std::vector<size_t> candidates;
    for (const size_t leader : leaders) {
      for (size_t count = 0; const auto& [variant, distance] : untaken_neighbours(leader)) {
        if (climbing ? distance > 1 : ++count > kNeighboursEach) break;
        candidates.push_back(variant);
      }
      if (climbing && !candidates.empty()) return candidates;
    }
    if (climbing) return candidates_around(leaders, false);
    std::ranges::copy(strangers(kStrangers), std::back_inserter(candidates));
    std::ranges::sort(candidates);
    candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
    return candidates;
  }

  void choose_batch(std::span<const Observation> seen) {
    const Evidence evidence = evidence_of(seen);
    if (seen.size() >= next_lesson_) {
      model_.learn(evidence);
      next_lesson_ = seen.size() + seen.size() / 8;
    }
    const std::vector<size_t> candidates = candidates_around(
        std::span(evidence.variants).first(kLeaders), ++batches_ % kClimbEvery == 0);
    const std::vector<double> promise = model_.expected_improvements(evidence, candidates);
    std::vector<size_t> order(candidates.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return promise[i]; });
    const size_t count = std::min(1 + 2 * (seen.size() / kMostEvidence), order.size());
    for (const size_t i : std::span(order).last(count)) batch_.push_back(candidates[i]);
  }

  VariantCoordinates space_;
  GaussianProcess model_;
  std::vector<size_t> shuffled_;
  std::vector<bool> taken_;
  std::map<size_t, std::vector<Neighbour>> neighbours_;
  std::vector<size_t> batch_;  // The most promising last.
  size_t noted_ = 0, cursor_ = 0, batches_ = 0, next_lesson_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> guided_strategy(const sdk::Site& site, uint64_t seed,
                                          std::optional<int64_t> most_looks) {
  VariantCoordinates space(site.variants);
  if (space.features() == 0 || space.size() <= kMostInASmallSite) {
    return exhaustive_strategy(site, seed, most_looks);
  }
  return std::make_unique<Guided>(std::move(space), seed);
}

}  // namespace abba::tuner
