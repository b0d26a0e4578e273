#include "tuner/workers/kernel_log.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "tuner/workers/injected_worker.hpp"

namespace abba::tuner {
namespace {

double total_seconds(const sdk::KernelProfile& row) {
  return static_cast<double>(row.launches.value_or(0)) * row.seconds.value_or(0);
}

RC_GTEST_PROP(Fold, ChargesEachBusyMomentOfAStreamOnce,
              (const std::vector<std::tuple<bool, bool, uint8_t, uint8_t>>& launches)) {
  KernelTrace trace{.kernels = {{.name = "a"}, {.name = "b"}}};
  std::set<std::pair<bool, int>> busy;
  for (const auto& [kernel, stream, start, length] : launches) {
    trace.launches.push_back({kernel, {0, stream}, start, uint64_t{start} + length});
    for (int moment = start; moment < start + length; ++moment) busy.emplace(stream, moment);
  }
  double seconds = 0;
  size_t spans = 0;
  for (const sdk::KernelProfile& row : fold(trace)) {
    RC_ASSERT(row.launches == std::ssize(row.spans));
    seconds += total_seconds(row);
    spans += row.spans.size();
  }
  RC_ASSERT(spans == launches.size());
  RC_ASSERT(std::llround(seconds * 1e9) == std::ssize(busy));
}

TEST(Fold, CountsEveryLaunchButKeepsOnlyTheLastSpans) {
  KernelTrace trace{.kernels = {{.name = "early"}, {.name = "late"}}};
  for (uint64_t i = 0; i < kMostSpans + 5; ++i) trace.launches.push_back({i >= 5, {}, i, i + 1});
  const auto rows = fold(trace);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].launches, 5);
  EXPECT_TRUE(rows[0].spans.empty());
  EXPECT_EQ(rows[1].spans.size(), kMostSpans);
}

TEST(AssignSites, TakesTheInnermostRangeThatNamesASite) {
  const auto sites_of = [](const std::vector<std::string>& paths) {
    std::vector<sdk::KernelProfile> kernels(paths.size());
    std::ranges::transform(paths, kernels.begin(),
                           [](auto path) { return sdk::KernelProfile{path}; });
    assign_sites(kernels, {{"up"}, {"ffn"}});
    std::vector<std::string> sites(paths.size());
    std::ranges::transform(kernels, sites.begin(), &sdk::KernelProfile::site);
    return sites;
  };
  EXPECT_THAT(sites_of({"ffn/up/cublas", "up/ffn", "step/setup", ""}),
              testing::ElementsAre("up", "ffn", "step/setup", ""));
  EXPECT_THAT(sites_of({"setup", ""}), testing::ElementsAre("up+ffn", "up+ffn"));
}

}  // namespace
}  // namespace abba::tuner
