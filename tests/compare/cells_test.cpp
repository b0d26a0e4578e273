// Two simulated engines on one clock: matrices, changed sites and taking turns.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "tests/lab/support.hpp"
#include "tuner/jobs/compare.hpp"

namespace abba::simulation {
namespace {

using sdk::FailureKind;
using tuner::Gate;

// A card that has room for the weights of so many workers, and counts who is on it.
struct Card {
  int room = 2, used = 0, most_used = 0;
  std::string full_at = "describe";  // The request that fails without room.
  FailureKind complaint = FailureKind::kOutOfMemory;
  std::string runs;  // A letter for each, and a dot for a rest.
};

// What a test changes in a side.
struct Quirks {
  std::function<void(const sdk::Cell&, Engine&)> at_cell = [](const sdk::Cell&, Engine&) {};
  std::function<void(sdk::KernelProfile&)> in_profile = [](sdk::KernelProfile&) {};
  std::function<sdk::Decoded(int64_t steps)> decode;  // If set, it is described as repeatable.
};

class Tenant final : public sdk::Worker {
 public:
  Tenant(World& world, Card& card, const Quirks& quirks, char letter)
      : world_(world), card_(card), quirks_(quirks), letter_(letter) {
    card_.most_used = std::max(card_.most_used, ++card_.used);
  }
  ~Tenant() override { --card_.used; }

  sdk::Description describe(const sdk::Cell& cell) override {
    need_room("describe");
    world_.engine.sites = small_engine().sites;
    quirks_.at_cell(cell, world_.engine);
    sdk::Description description = inner_->describe(cell);
    description.repeatable_decode = static_cast<bool>(quirks_.decode);
    return description;
  }
  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    need_room("prepare");
    return inner_->prepare(cell, plan);
  }
  sdk::Timing run(sdk::Handle handle) override {
    need_room("run");
    card_.runs += letter_;
    return inner_->run(handle);
  }
  void release(sdk::Handle handle) override { inner_->release(handle); }
  sdk::Verification verify(sdk::Handle handle) override { return inner_->verify(handle); }
  std::vector<sdk::KernelProfile> profile(sdk::Handle handle) override {
    std::vector<sdk::KernelProfile> kernels = inner_->profile(handle);
    for (sdk::KernelProfile& kernel : kernels) {
      kernel.registers = 32;
      quirks_.in_profile(kernel);
    }
    return kernels;
  }
  sdk::Decoded decode(sdk::Handle, const sdk::DecodeRequest& request) override {
    need_room("decode");
    return quirks_.decode(request.steps);
  }

 private:
  void need_room(std::string_view op) const {
    if (op == card_.full_at && card_.used > card_.room) throw sdk::Failure(card_.complaint, "full");
  }

  World& world_;
  Card& card_;
  const Quirks& quirks_;
  char letter_;
  std::unique_ptr<sdk::Worker> inner_ = world_.start_worker();
};

struct Sides {
  Json compare(tuner::CompareRequest request = {}) {
    request.worker_a = {"old", [&] { return std::make_unique<Tenant>(world_a, card, a, 'a'); }};
    request.worker_b = {"new", [&] { return std::make_unique<Tenant>(world_b, card, b, 'b'); }};
    request.profile = true;
    tuner::Host host;
    host.now = [this] { return world_a.clock + world_b.clock; };
    host.sleep = [this](double) { card.runs += '.'; };
    outcome = tuner::compare(host, database, request);
    return json_of(outcome.report);
  }

  World world_a{small_engine()}, world_b{{.seed = 2}};
  Quirks a, b;
  Card card;
  results::Database database{":memory:", results::Database::Access::kWrite};
  tuner::CompareOutcome outcome;
};

Variant& gemv(Engine& engine) { return engine.sites[0].variants[0]; }
Variant& norm(Engine& engine) { return engine.sites[1].variants[0]; }
void slow_norm(const sdk::Cell&, Engine& engine) { norm(engine).seconds += 0.1 * kMs; }  // 1%

std::vector<sdk::Cell> batches(int64_t count) {
  std::vector<sdk::Cell> cells;
  for (int64_t batch = 1; batch <= count; ++batch) cells.push_back({.batch = batch});
  return cells;
}

sdk::Decoded steady(int64_t /*steps*/) { return {{{1}}, {"old"}}; }
sdk::Decoded drifts_late(int64_t steps) { return {{{1}}, {steps > 100 ? "new" : "old"}}; }

TEST(LongerDecode, FindsBitsThatAShortVerificationMisses) {
  Sides sides{.a = {.decode = steady}, .b = {.decode = drifts_late}};
  const Json cell = sides.compare()["cells"][0];
  EXPECT_EQ(sides.outcome.gate, Gate::kFailed);
  EXPECT_EQ(cell["fault"], "changes-bits");
  EXPECT_EQ(cell["bit_exact"], false);
  EXPECT_EQ(cell["same_tokens"], true);
  EXPECT_EQ(cell["notes"].at(0)["kind"], "mismatch");

  sides.b.decode = [](int64_t) { return sdk::Decoded{{{2}}, {"new"}}; };
  const Json tolerated = sides.compare({.bits = results::BitsPolicy::kTolerate})["cells"][0];
  EXPECT_EQ(sides.outcome.gate, Gate::kPassed);
  EXPECT_EQ(tolerated["bit_exact"], false);
  EXPECT_EQ(tolerated["same_tokens"], false);
}

TEST(LongerDecode, TakesMoreStepsTheQuickerAStepIs) {
  const auto steps_at = [](double step_seconds, const tuner::CompareRequest& request = {}) {
    int64_t asked = 0;
    Sides sides;
    sides.a.decode = sides.b.decode = [&](int64_t steps) {
      sides.world_a.clock += static_cast<double>(steps) * step_seconds;
      return steady(asked = steps);
    };
    sides.compare(request);
    EXPECT_EQ(sides.outcome.gate, Gate::kPassed);
    return asked;
  };
  EXPECT_EQ(steps_at(kMs), 256);
  EXPECT_EQ(steps_at(15 * kMs), 64);
  EXPECT_EQ(steps_at(1), 16);
  EXPECT_EQ(steps_at(1, {.bits = results::BitsPolicy::kIgnore}), 0);
  EXPECT_EQ(steps_at(1, {.cell = {.phase = "prefill"}}), 16);
}

TEST(LongerDecode, NeedsBothWorkersToPromiseThatItRepeats) {
  for (Quirks Sides::*side : {&Sides::a, &Sides::b}) {
    Sides sides;
    (sides.*side).decode = drifts_late;
    const Json cell = sides.compare()["cells"][0];
    EXPECT_EQ(cell["bit_exact"], true);
    EXPECT_EQ(cell["notes"], Json::array());
  }
}

TEST(LongerDecode, WorkersTakeTurnsIfItNeedsTheRoom) {
  Sides sides{.a = {.decode = steady},
              .b = {.decode = drifts_late},
              .card = {.room = 1, .full_at = "decode"}};
  EXPECT_EQ(sides.compare()["bit_exact"], false);
}

auto failing(FailureKind kind) {
  return [kind](int64_t) -> sdk::Decoded { throw sdk::Failure(kind, "broken"); };
}

TEST(LongerDecode, ACandidateThatCrashesInItIsNoPass) {
  Sides sides{.a = {.decode = steady}, .b = {.decode = failing(FailureKind::kFatal)}};
  EXPECT_THAT([&] { sides.compare(); },
              testing::ThrowsMessage<std::runtime_error>(
                  HasSubstr("could not measure B: it failed a decode of 16 steps: broken")));
}

TEST(LongerDecode, ARefusalOrACrashOfTheBaseIsOnlyNoted) {
  const auto notes_with = [](const Quirks& a, const Quirks& b) {
    Sides sides{.a = a, .b = b};
    const Json cell = sides.compare()["cells"][0];
    EXPECT_EQ(sides.outcome.gate, Gate::kPassed);
    EXPECT_EQ(cell["notes"].at(0)["kind"], "not-run");
    return cell["notes"].dump();
  };
  EXPECT_THAT(notes_with({.decode = failing(FailureKind::kFatal)}, {.decode = steady}),
              HasSubstr("over 256 steps: A failed: broken"));
  EXPECT_THAT(notes_with({.decode = steady}, {.decode = failing(FailureKind::kOutOfMemory)}),
              HasSubstr("over 16 steps: B failed: broken"));
}

TEST(ChangedSites, NoneAreNamedBetweenEqualEngines) {
  Sides sides;
  const Json report = sides.compare();
  EXPECT_EQ(report["verdict"], "same");
  EXPECT_EQ(report["cells"][0]["sites"], Json::array());
  EXPECT_EQ(sides.world_a.runs_after_a_profile + sides.world_b.runs_after_a_profile, 0);
}

TEST(ChangedSites, ASlowdownNamesItsSiteAndNoOther) {
  Sides sides;
  sides.b.at_cell = slow_norm;
  const Json changed = sides.compare()["cells"][0]["sites"];
  EXPECT_EQ(sides.outcome.why, "B is slower at norm");
  ASSERT_EQ(changed.size(), 1U);
  EXPECT_EQ(changed[0]["changed"], Json::array({"time"}));
  EXPECT_NEAR(changed[0]["speedup"]["estimate"].get<double>(), 2 / 2.1, 1e-9);
}

TEST(ChangedSites, RegistersAndOccupancyAreReportedButDecideNothing) {
  Sides sides;
  sides.b.in_profile = [](sdk::KernelProfile& kernel) {
    if (kernel.site != "gemv") return;
    kernel.registers = 72;
    kernel.theoretical_occupancy = 0.5;
  };
  const Json changed = sides.compare()["cells"][0]["sites"];
  EXPECT_EQ(sides.outcome.gate, Gate::kPassed);
  ASSERT_EQ(changed.size(), 1U);
  EXPECT_EQ(changed[0]["changed"], Json::array({"registers", "occupancy"}));
  EXPECT_EQ(changed[0]["registers_a"], Json::array({32}));
  EXPECT_EQ(changed[0]["registers_b"], Json::array({72}));
}

TEST(ChangedSites, WithoutProfilesTheFingerprintsNameASuspect) {
  Sides sides;
  sides.b.in_profile = [](auto&) { throw sdk::Failure(FailureKind::kUnsupported, "no profiler"); };
  sides.b.at_cell = [](const sdk::Cell& cell, Engine& engine) {
    slow_norm(cell, engine);
    norm(engine).fingerprint = "2";
  };
  const Json notes = sides.compare()["cells"][0]["notes"];
  EXPECT_EQ(sides.outcome.why, "B is slower; other code runs at norm");
  EXPECT_EQ(
      notes,
      Json::array({{{"kind", "not-run"}, {"text", "kernels were not profiled: no profiler"}}}));
}

// The fates of a cell, the worst first.
enum Fate { kWrong, kSlower, kOtherBits, kUnmeasured, kSame, kFaster, kFates };

void meet(int fate, Engine& engine) {
  if (fate == kWrong) gemv(engine).flaw = Flaw::kNan;
  if (fate == kSlower) gemv(engine).seconds += kMs;
  if (fate == kOtherBits) gemv(engine).numerics = "reordered";
  if (fate == kUnmeasured) gemv(engine).flaw = Flaw::kCrash;
  if (fate == kFaster) gemv(engine).seconds -= kMs;
}

TEST(Matrix, TheTopLevelIsTheWorstOfAnyTwoCells) {
  constexpr std::array kFaults{"wrong", "slower", "changes-bits", "inconclusive"};
  constexpr std::array kVerdicts{"same", "slower", "same", "inconclusive", "same", "faster"};
  for (int pair = 0; pair < kFates * kFates; ++pair) {
    const std::array fates{pair / kFates, pair % kFates};
    if (fates[0] == fates[1]) continue;
    SCOPED_TRACE(Json(fates).dump());
    Sides sides;
    sides.b.at_cell = [&](const sdk::Cell& cell, Engine& engine) {
      meet(fates.at(cell.batch - 1), engine);
    };
    const Json report = sides.compare({.cells = batches(2)});
    const int worst = std::ranges::min(fates);
    EXPECT_EQ(report["fault"], worst < kSame ? Json(kFaults.at(worst)) : Json());
    EXPECT_EQ(report["verdict"], kVerdicts.at(worst));
    EXPECT_EQ(report["bit_exact"], std::ranges::count(fates, kOtherBits) == 0);
    EXPECT_EQ(std::ssize(report["not_run"]), std::ranges::count(fates, kUnmeasured));
    EXPECT_EQ(sides.outcome.gate, worst < kUnmeasured    ? Gate::kFailed
                                  : worst == kUnmeasured ? Gate::kUndecided
                                                         : Gate::kPassed);
    const Json listed = json_of(results::list_runs(sides.database, {}))[0];
    for (const char* key : {"verdict", "speedup", "bit_exact"}) EXPECT_EQ(listed[key], report[key]);
    EXPECT_EQ(listed["batch"], report["cell"]["batch"]);
  }
}

TEST(OtherWork, WorkersThatPickedDifferentModelsAreNotCompared) {
  World a(small_engine()), b(small_engine());
  tuner::CompareRequest request{.worker_a = a.source(), .worker_b = b.source()};
  request.worker_b->review = [](sdk::Description& description) {
    description.workload = "smaller";
  };
  tuner::Host host = a.host();
  results::Database database(":memory:", results::Database::Access::kWrite);
  EXPECT_THAT([&] { tuner::compare(host, database, request); },
              testing::ThrowsMessage<tuner::Fault>(HasSubstr("A runs simulated, and B smaller")));

  request.cell.model = "simulated";
  const Json report = json_of(tuner::compare(host, database, request).report);
  EXPECT_EQ(report["cells"][0]["notes"][0]["text"], "A runs simulated, and B smaller");
}

TEST(Matrix, ACellThatCrashesHalfWayIsNoPass) {
  Sides sides;
  sides.world_b.on_run = [&](const sdk::Plan&) {
    if (sides.world_b.runs != 20) return;
    ++sides.world_b.runs;
    throw sdk::Failure(FailureKind::kFatal, "a rare fault");
  };
  const Json report = sides.compare({.cells = batches(2)});
  EXPECT_EQ(sides.outcome.gate, Gate::kUndecided);
  EXPECT_THAT(sides.outcome.why, HasSubstr("a rare fault (simulated: decode, batch 1,"));
  EXPECT_EQ(report["verdict"], "inconclusive");
  EXPECT_EQ(report["cells"][1]["verdict"], "same");
}

TEST(Matrix, ANoisyCellTakesOnlyItsShareOfTheBudget) {
  Sides sides;
  sides.b.at_cell = [](const sdk::Cell& cell, Engine& engine) {
    engine.machine.instance_bias = cell.batch == 1 ? 0.1 : 0;
  };
  const Json report = sides.compare({.rules = {.budget = 12}, .cells = batches(3)});
  EXPECT_EQ(report["cells"][0]["verdict"], "inconclusive");
  EXPECT_EQ(report["cells"][2]["verdict"], "same");
  EXPECT_NEAR(report["seconds"], 12, 0.4) << "all of it is used, to within a replicate";
}

TEST(Rests, ComeBeforeEachTimedRunOnlyIfTwoWorkersShareTheCpu) {
  const auto runs_on = [](const char* backend, const tuner::CompareRequest& request = {}) {
    const Quirks quirks{.at_cell = [&](const sdk::Cell&, Engine& engine) {
      engine.environment["backend"] = backend;
    }};
    Sides sides{.a = quirks, .b = quirks};
    sides.compare(request);
    return sides.card.runs;
  };
  EXPECT_THAT(runs_on("cpu"), testing::MatchesRegex(R"(ab(\.[ab])+)"));
  EXPECT_THAT(runs_on("cuda"), testing::MatchesRegex("[ab]+"));
  EXPECT_THAT(runs_on("cpu", {.take_turns = true}), testing::MatchesRegex("[ab]+"));
}

TEST(Turns, WorkersThatDoNotFitTogetherStillShowOnePercent) {
  for (const Card& card :
       {Card{.room = 1}, Card{.room = 1, .full_at = "prepare"}, Card{.room = 1, .full_at = "run"},
        Card{.room = 1, .complaint = FailureKind::kFatal}}) {
    SCOPED_TRACE(card.full_at);
    Sides sides;
    sides.card = card;
    sides.b.at_cell = slow_norm;
    const Json report = sides.compare();
    EXPECT_EQ(sides.outcome.why, "B is slower at norm");
    EXPECT_NEAR(report["speedup"]["estimate"].get<double>(), 1 / 1.01, 0.001);
    EXPECT_EQ(report["cells"][0]["notes"][0]["kind"], "turns");
  }
}

TEST(Turns, TheyGoABBAAndThenBAABAndNeverOverlap) {
  Sides sides;
  sides.compare({.take_turns = true});
  EXPECT_EQ(sides.card.most_used, 1);
  const std::string a(25, 'a'), b(25, 'b');  // A warm-up, and the blocks of a long replicate.
  EXPECT_THAT(sides.card.runs, testing::StartsWith("ab" + a + b + b + a + b + a + a + b));
}

TEST(Turns, TheyBeginInTheMiddleIfTheCardFillsUp) {
  Sides sides;
  sides.card.full_at = "run";
  sides.world_b.on_run = [&](const sdk::Plan&) {
    sides.card.room = sides.world_b.runs < 15 ? 2 : 1;
  };
  const Json report = sides.compare();
  EXPECT_EQ(report["verdict"], "same");
  EXPECT_THAT(report["cells"][0]["notes"].dump(), HasSubstr("took turns"));
}

TEST(Turns, AWorkerThatFailsAloneTooIsNotExcused) {
  Sides sides;
  sides.b.at_cell = [](const sdk::Cell&, Engine& engine) { gemv(engine).flaw = Flaw::kNoMemory; };
  EXPECT_THROW(sides.compare(), tuner::Fault);
}

RC_GTEST_PROP(Turns, ASteadyDriftCancels, ()) {
  const double per_run = 1e-5 * *rc::gen::inRange(-100, 100);
  Sides sides;
  sides.a.at_cell = sides.b.at_cell = [&](const sdk::Cell&, Engine& engine) {
    engine.machine = {.noise = 0, .instance_bias = 0};
    const double slowdown = std::exp(per_run * static_cast<double>(sides.card.runs.size()));
    gemv(engine).seconds *= slowdown;
    norm(engine).seconds *= slowdown;
  };
  const Json report = sides.compare({.take_turns = true});
  RC_ASSERT(std::abs(report["speedup"]["estimate"].get<double>() - 1) < 1e-9);
}

}  // namespace
}  // namespace abba::simulation
