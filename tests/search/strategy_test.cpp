#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "tuner/search/guided_strategy.hpp"
#include "tuner/search/variant_coordinates.hpp"

namespace abba::tuner {
namespace {

using sdk::Json;
using Truth = std::function<std::optional<double>(const Json&)>;

sdk::Site grid(int side) {
  sdk::Site site;
  for (int i = 0; i < side * side * side * 3; ++i) {
    site.variants.push_back(
        {.name = std::to_string(i),
         .parameters = {
             {"x", 1 + i % side},
             {"y", 1 + i / side % side},
             {"z", 1 + i / side / side % side},
             {"layout", std::array{"rows", "tiles", "columns"}[i / side / side / side]}}});
  }
  return site;
}

// Two parameters interact, and the peak of 0 lies beside a region that fails.
std::optional<double> ridge(const Json& at) {
  const double x = at["x"], y = at["y"], z = at["z"];
  if (x * y > 40) return std::nullopt;
  return -std::abs(std::log(x * y / 36)) - std::abs(x - 9) / 20 - std::abs(z - 7) / 10 -
         (at["layout"] == "tiles" ? 0 : 0.3);
}

std::vector<Observation> search(const StrategyFactory& factory, const sdk::Site& site,
                                const Truth& truth, uint64_t seed, int64_t looks) {
  const auto strategy = factory(site, seed, looks);
  std::vector<Observation> seen{{0, truth(site.variants[0].parameters)}};
  while (std::ssize(seen) <= looks) {
    const std::optional<size_t> next = strategy->next(seen);
    if (!next) break;
    seen.push_back({*next, truth(site.variants.at(*next).parameters)});
  }
  return seen;
}

std::vector<size_t> order_of(const std::vector<Observation>& seen) {
  std::vector<size_t> order(seen.size());
  std::ranges::transform(seen, order.begin(), &Observation::variant);
  return order;
}

TEST(GuidedStrategy, FindsAPeakThatChanceMisses) {
  const sdk::Site site = grid(12);
  const auto successes = [&](const StrategyFactory& factory) {
    int found = 0;
    for (uint64_t seed = 0; seed < 10; ++seed) {
      const std::vector<Observation> seen = search(factory, site, ridge, seed, 200);
      found += std::ranges::max(seen, {}, &Observation::log_speedup).log_speedup == 0 ? 1 : 0;
    }
    return found;
  };
  EXPECT_GE(successes(guided_strategy), 9);
  EXPECT_LE(successes(exhaustive_strategy), 2);
}

TEST(GuidedStrategy, FollowsFromTheSeed) {
  const sdk::Site site = grid(6);
  const auto order = [&](uint64_t seed) {
    return order_of(search(guided_strategy, site, ridge, seed, 50));
  };
  EXPECT_EQ(order(1), order(1));
  EXPECT_NE(order(1), order(2));
}

TEST(GuidedStrategy, EndsAfterOneLookAtEachVariant) {
  const Truth flat = [](const Json&) { return 0.0; };
  const Truth failing = [](const Json&) { return std::nullopt; };
  sdk::Site untidy = grid(3), bare = grid(3);
  for (size_t i = 0; i < 30; ++i)
    untidy.variants[i].parameters = i % 2 == 0 ? Json() : Json{{"x", {1, 2}}};
  for (sdk::Variant& variant : bare.variants) variant.parameters = nullptr;

  for (const auto& [site, truth] : std::vector<std::pair<sdk::Site, Truth>>{{grid(5), ridge},
                                                                            {grid(3), flat},
                                                                            {grid(3), failing},
                                                                            {untidy, flat},
                                                                            {bare, flat},
                                                                            {grid(1), flat}}) {
    const std::vector<size_t> order = order_of(search(guided_strategy, site, truth, 3, 1000));
    EXPECT_EQ(order.size(), site.variants.size());
    EXPECT_EQ(std::set(order.begin(), order.end()).size(), site.variants.size());
  }
}

TEST(VariantCoordinates, CountsTheParametersThatDiffer) {
  const std::vector<sdk::Variant> variants{{.parameters = {{"a", 1}, {"b", "x"}, {"same", 0}}},
                                           {.parameters = {{"a", 2}, {"b", "x"}, {"same", 0}}},
                                           {.parameters = {{"a", 2}, {"same", 0}}}};
  const VariantCoordinates space(variants);
  EXPECT_EQ(space.features(), 2);
  EXPECT_THAT(space.distances_from(0), testing::ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace abba::tuner
