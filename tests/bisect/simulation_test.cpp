// Bisections of a seeded, simulated history, whose truth the tests know.

#include <fmt/format.h>
#include <rapidcheck/gtest.h>

#include <csignal>

#include "tests/lab/support.hpp"
#include "tuner/jobs/bisect/bisect.hpp"
#include "tuner/jobs/bisect/culprit_search.hpp"

namespace abba::simulation {
namespace {

using results::NoteKind;
using testing::ElementsAre;
using tuner::Gate;

constexpr size_t kCommits = 64;

// Commit N has the id "N".
struct History : Lab {
  explicit History(uint64_t seed = 1) : Lab({.machine = {.noise = 0.01}, .seed = seed}) {}

  void slow_from(size_t commit, double factor) {
    for (size_t i = commit; i <= kCommits; ++i) seconds[i] *= factor;
  }

  results::BisectionReport bisect(std::optional<int64_t> resume = {}) {
    tuner::BisectRequest request{.resume = resume};
    for (size_t i = 0; i <= kCommits; ++i) request.line.push_back({std::to_string(i), "a change"});
    request.set_sides = [&](const tuner::Commit& a, const tuner::Commit& b,
                            tuner::CompareRequest& step) {
      if (++comparisons == stop_at) throw base::Interrupted(SIGINT);
      const auto variant = [&](const char* name, size_t commit) {
        if (unbuildable.contains(commit)) throw std::runtime_error("it failed to build");
        return Variant{name, seconds[commit], commit >= other_bits_from ? "pairwise" : "exact"};
      };
      world.engine.sites = {
          {"code", {variant("a", std::stoul(a.id)), variant("b", std::stoul(b.id))}}};
      world.engine.plans = {{"b", {{"code", "b"}}}};
      step.worker_a = world.source();
      step.plan_b = "b";
    };
    tuner::Host host = world.host();
    const tuner::CompareOutcome outcome = tuner::bisect(host, database, request);
    gate = outcome.gate;
    return std::get<results::BisectionReport>(outcome.report.details);
  }

  std::vector<double> seconds = std::vector(kCommits + 1, 100 * kMs);
  std::set<size_t> unbuildable;
  size_t other_bits_from = kCommits + 1;
  int comparisons = 0, stop_at = 0;
  Gate gate = Gate::kUndecided;
};

// The manual's figures are for the full count, which takes too long for every build.
int histories() { return std::getenv("ABBA_FULL_RATES") != nullptr ? 100 : 10; }

TEST(Bisection, NamesTheCommitOfAThreePercentLossAmongUnbuildableOnes) {
  int named = 0, comparisons = 0, skipped = 0;
  for (int seed = 1; seed <= histories(); ++seed) {
    History history(seed);
    std::mt19937_64 random(seed);
    const size_t culprit = 1 + random() % kCommits;
    history.slow_from(culprit, 1.03);
    while (history.unbuildable.size() < 8) {
      const size_t commit = 1 + random() % (kCommits - 1);
      if (commit != culprit && commit != culprit - 1) history.unbuildable.insert(commit);
    }
    const results::BisectionReport report = history.bisect();
    named += report.outcome == NoteKind::kFound &&
             report.culprits == std::vector{std::to_string(culprit)};
    comparisons += history.comparisons;
    skipped += static_cast<int>(std::ranges::count(report.steps, results::RunState::kFailed,
                                                   &results::BisectionStep::state));
  }
  fmt::print("named {} of {}, in {} steps, of which {} were skipped\n", named, histories(),
             comparisons, skipped);
  EXPECT_GE(100 * named, 97 * histories());
  EXPECT_GT(skipped, 0);
}

TEST(Bisection, NamesNoCommitIfNothingChanged) {
  int passed = 0;
  for (int seed = 1; seed <= histories(); ++seed) {
    History history(seed);
    EXPECT_THAT(history.bisect().culprits, testing::IsEmpty());
    passed += history.gate == Gate::kPassed;
  }
  fmt::print("passed {} of {}\n", passed, histories());
  EXPECT_GE(100 * passed, 90 * histories());
}

TEST(Bisection, NamesEachOfTwoCulprits) {
  for (const double first : {1.015, 1.03, 1.06}) {
    History history;
    history.slow_from(10, first);
    history.slow_from(50, 1.03);
    const results::BisectionReport report = history.bisect();
    EXPECT_EQ(report.outcome, NoteKind::kSpread);
    EXPECT_THAT(report.culprits, ElementsAre("10", "50")) << first;
  }
}

TEST(Bisection, SaysThatAGradualLossIsSpread) {
  History history;
  for (size_t commit = 1; commit <= kCommits; ++commit) history.slow_from(commit, 1.0008);
  const results::BisectionReport report = history.bisect();
  EXPECT_EQ(history.gate, Gate::kFailed);
  EXPECT_THAT(report.message, HasSubstr("spread over several commits: no one commit"));
  EXPECT_THAT(report.culprits, testing::IsEmpty());
}

TEST(Bisection, GivesARangeIfTheCulpritDoesNotBuild) {
  History history;
  history.slow_from(32, 1.05);
  history.unbuildable = {31, 32, 33};
  const results::BisectionReport report = history.bisect();
  EXPECT_THAT(report.message, HasSubstr("one of the 4 commits 30..34"));
  EXPECT_THAT(report.culprits, testing::IsEmpty());
}

TEST(Bisection, FindsAChangeOfBitsWithOneReplicateAStep) {
  History history;
  history.other_bits_from = 23;
  const results::BisectionReport report = history.bisect();
  EXPECT_EQ(report.message, "23 (a change) changed the bits");
  for (const results::BisectionStep& step : report.steps) {
    EXPECT_TRUE(step.role == results::StepRole::kEnds || step.replicates == 1);
  }
}

TEST(Bisection, ResumesWithoutRepeatingAStepOrAFailedBuild) {
  History history;
  history.slow_from(41, 1.05);
  history.unbuildable = {32};
  history.stop_at = 5;
  EXPECT_THROW(history.bisect(), base::Interrupted);
  const auto unfinished = results::unfinished_bisections(history.database);
  ASSERT_EQ(unfinished.size(), 1);
  const results::BisectionReport report = history.bisect(unfinished[0].run);
  EXPECT_THAT(report.culprits, ElementsAre("41"));
  EXPECT_EQ(history.comparisons, std::ssize(report.steps) + 1);
}

RC_GTEST_PROP(CulpritSearch, BracketsTheCulpritByTheNearestCommitsThatBuild, ()) {
  const auto last = *rc::gen::inRange<size_t>(1, 200);
  const auto culprit = *rc::gen::inRange<size_t>(1, last + 1);
  std::set<size_t> broken;
  for (const size_t commit : *rc::gen::arbitrary<std::vector<uint8_t>>()) {
    if (commit > 0 && commit < last) broken.insert(commit);
  }
  const tuner::Loss whole{tuner::Loss::Verdict::kWorse, 0.1, 0.1};
  const tuner::CommitProbes probes{
      [&](size_t, size_t commit, const tuner::Loss&) {
        return broken.contains(commit) ? std::nullopt : std::optional(commit >= culprit);
      },
      [&](size_t earlier, size_t later) {
        return earlier < culprit && culprit <= later ? whole : tuner::Loss();
      }};
  size_t earlier = culprit - 1, later = culprit;
  while (broken.contains(earlier)) --earlier;
  while (broken.contains(later)) ++later;

  const tuner::Culprits found = tuner::find_culprits(probes, last, whole, 0.005);
  RC_ASSERT(found.confirmed.size() == 1U);
  RC_ASSERT(found.confirmed[0].earlier == earlier);
  RC_ASSERT(found.confirmed[0].later == later);
}

}  // namespace
}  // namespace abba::simulation
