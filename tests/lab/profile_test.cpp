// `abba profile`, and the tuner's reading of kernels that serve several sites.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "results/reports/trace.hpp"
#include "tests/lab/support.hpp"
#include "tuner/jobs/profile.hpp"
#include "tuner/workers/process_worker.hpp"

namespace abba::simulation {
namespace {

using Kernels = std::vector<sdk::KernelProfile>;
using results::Status;

// The simulator, with kernels and isolated timings that a test dictates.
class Scripted final : public sdk::Worker {
 public:
  Scripted(World& world, Kernels kernels, bool isolates)
      : world_(world), kernels_(std::move(kernels)), isolates_(isolates) {}

  sdk::Description describe(const sdk::Cell& cell) override {
    sdk::Description description = inner_->describe(cell);
    if (cell.phase == "prefill") description.peak_flop_rate = 1e12;
    return description;
  }
  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    return inner_->prepare(cell, plan);
  }
  sdk::Timing run(sdk::Handle handle) override {
    sdk::Timing timing = inner_->run(handle);
    timing.flop_count = 4'000'000'000;
    return timing;
  }
  void release(sdk::Handle handle) override { inner_->release(handle); }
  sdk::Verification verify(sdk::Handle handle) override { return inner_->verify(handle); }
  Kernels profile(sdk::Handle) override {
    profiled_ = true;
    return kernels_;
  }
  double isolate(sdk::Handle, const std::string& site, const std::string& name) override {
    if (!isolates_) throw unsupported("isolate");
    EXPECT_FALSE(profiled_) << "the profiler may have disturbed this process";
    const auto& variants = std::ranges::find(world_.engine.sites, site, &Site::name)->variants;
    const Variant& variant = *std::ranges::find(variants, name, &Variant::name);
    if (variant.flaw == Flaw::kCrash) throw tuner::Fault(Status::kCrashed, "died");
    return variant.isolated_seconds;
  }

 private:
  World& world_;
  std::unique_ptr<sdk::Worker> inner_ = world_.start_worker();
  Kernels kernels_;
  bool isolates_;
  bool profiled_ = false;
};

tuner::WorkerSource scripted(Lab& lab, const Kernels& kernels, bool isolates = true) {
  return {"scripted",
          [=, &lab] { return std::make_unique<Scripted>(lab.world, kernels, isolates); }};
}

Json profile(Lab& lab, const tuner::WorkerSource& worker, const sdk::Cell& cell = {}) {
  tuner::Host host = lab.world.host();
  return json_of(tuner::profile(host, lab.database, worker, cell, "default", {}));
}

// Alone, `greedy` is the fastest GEMV; in the step it is the slowest.
Engine misleading_engine() {
  const auto variant = [](const char* name, double in_step, double alone) {
    return Variant{.name = name, .seconds = in_step * kMs, .isolated_seconds = alone * kMs};
  };
  return {.sites = {
              {"norm", {variant("tree", 2, 1)}},
              {"gemv", {variant("plain", 8, 7), variant("greedy", 9, 5), variant("calm", 7, 6)}}}};
}

const Kernels kChain = {{.site = "norm+gemv",
                         .launches = 2,
                         .seconds = 5 * kMs,
                         .achieved_occupancy = 0.25,
                         .sites = {"norm", "gemv"}}};

Json column(const Json& rows, const char* key) {
  Json values = Json::array();
  for (const Json& row : rows) values.push_back(row.at(key));
  return values;
}

TEST(Profile, SumsEachSitesKernelsAndSetsThemAgainstTheFloor) {
  Lab lab(misleading_engine());
  const Json report = profile(lab, scripted(lab, {{.site = "norm", .seconds = kMs},
                                                  {.site = "gemv",
                                                   .launches = 2,
                                                   .seconds = kMs,
                                                   .theoretical_occupancy = 1,
                                                   .limiter = "warps",
                                                   .bytes = 4'000'000},
                                                  {.site = "gemv",
                                                   .launches = 2,
                                                   .seconds = 3 * kMs,
                                                   .theoretical_occupancy = 0.5,
                                                   .limiter = "registers",
                                                   .achieved_occupancy = 0.4,
                                                   .gap_seconds = 0.5 * kMs}}));
  EXPECT_DOUBLE_EQ(report["step_seconds"], 10 * kMs);
  EXPECT_DOUBLE_EQ(report["gap_seconds"], kMs);
  EXPECT_NEAR(report["tokens_per_second"], 100, 1);
  EXPECT_NEAR(report["roofline_fraction"], 0.4, 0.004);
  ASSERT_EQ(column(report["sites"], "site"), Json::array({"norm", "gemv"}));
  const Json& gemv = report["sites"][1];
  EXPECT_DOUBLE_EQ(gemv["share"], 0.8);
  EXPECT_DOUBLE_EQ(gemv["floor_seconds"], 4 * kMs);
  EXPECT_DOUBLE_EQ(gemv["roofline_fraction"], 0.5);
  EXPECT_DOUBLE_EQ(gemv["theoretical_occupancy"], 0.625);
  EXPECT_DOUBLE_EQ(gemv["achieved_occupancy"], 0.4);
  EXPECT_EQ(gemv["limiter"], "registers");
  for (const char* key : {"launches", "floor_seconds", "roofline_fraction", "gap_seconds",
                          "achieved_occupancy", "limiter"}) {
    EXPECT_EQ(report["sites"][0].at(key), Json()) << key;
  }
}

TEST(Profile, SetsASiteAgainstThePeakWhereItsArithmeticTakesLonger) {
  Lab lab(misleading_engine());
  const auto bytes =
      static_cast<int64_t>(kMs * lab.world.start_worker()->describe({}).bandwidth.value());
  const auto worker = scripted(
      lab, {{.site = "norm", .seconds = 2 * kMs, .bytes = bytes, .flop_count = 500'000'000},
            {.site = "gemv", .seconds = 8 * kMs, .bytes = bytes, .flop_count = 2'000'000'000}});
  const Json report = profile(lab, worker, {.phase = "prefill"});
  EXPECT_EQ(report["peak_flop_rate"], 1e12);
  EXPECT_NEAR(report["sites"][0]["floor_seconds"], kMs, 1e-9);
  const Json& gemv = report["sites"][1];
  EXPECT_DOUBLE_EQ(gemv["floor_seconds"], 2 * kMs);
  EXPECT_DOUBLE_EQ(gemv["flop_rate"], 0.25e12);
  EXPECT_DOUBLE_EQ(gemv["peak_fraction"], 0.25);
  EXPECT_NEAR(gemv["roofline_fraction"], 0.125, 1e-6);
  // A simulated run has one token.
  EXPECT_DOUBLE_EQ(report["flop_rate"], 4e9 * report["tokens_per_second"].get<double>());
  EXPECT_EQ(profile(lab, worker)["sites"][1].at("peak_fraction"), Json());

  tuner::Host host = lab.world.host();
  const Json tuned =
      json_of(tuner::tune(host, lab.database, {.worker = worker, .cell = {.phase = "prefill"}}));
  EXPECT_DOUBLE_EQ(tuned["peak_fraction"], 4e-3 * tuned["tokens_per_second"].get<double>());
  EXPECT_DOUBLE_EQ(tuned["step"]["sites"][1]["peak_fraction"], 0.25);
}

TEST(Profile, RanksAloneAndByTheLatestTuneOfTheSameCellAndCode) {
  Lab lab(misleading_engine());
  const auto worker = scripted(lab, kChain);
  const Json before = profile(lab, worker);
  EXPECT_EQ(column(before["variants"], "isolated_rank"), Json({1, 3, 1, 2}));
  EXPECT_EQ(before["tune"], Json());

  lab.tune();
  const Json tuned = lab.tune();
  const Json after = profile(lab, worker);
  EXPECT_EQ(after["tune"], tuned["run"]);
  EXPECT_EQ(column(after["variants"], "end_to_end_rank"), Json({1, 2, 3, 1}));
  EXPECT_NEAR(after["variants"][2]["end_to_end_speedup"], 9.0 / 11, 0.005);
  EXPECT_EQ(json_of(results::read_run(lab.database, before["run"].get<int64_t>())), before);
  EXPECT_EQ(profile(lab, worker, {.batch = 2})["tune"], Json());

  lab.world.engine.sites[1].variants[1].fingerprint = "rewritten";
  EXPECT_EQ(column(profile(lab, worker)["variants"], "end_to_end_rank"), Json({1, 2, nullptr, 1}));
}

TEST(Profile, OutlivesAVariantThatCrashesAlone) {
  Lab lab(misleading_engine());
  lab.world.engine.sites[1].variants[1].flaw = Flaw::kCrash;
  const Json report = profile(lab, scripted(lab, kChain));
  EXPECT_EQ(report["state"], "complete");
  EXPECT_EQ(column(report["variants"], "isolated_rank"), Json({1, 2, nullptr, 1}));
  EXPECT_EQ(report["variants"][2]["error"], "died");
}

TEST(Profile, ATuneGivesEachSiteOfAChainItsOccupancyAndAPartOfItsTime) {
  Lab lab(misleading_engine());
  tuner::Host host = lab.world.host();
  std::string said;
  host.detail = [&](const std::string& line) { said += line + '\n'; };
  const Json report = json_of(tuner::tune(host, lab.database, {.worker = scripted(lab, kChain)}));
  for (const Json& tried : report["trials"]) {
    EXPECT_DOUBLE_EQ(tried["achieved_occupancy"], 0.25) << tried;
    EXPECT_DOUBLE_EQ(tried["step_seconds"], 5 * kMs) << tried;
  }
  EXPECT_THAT(said, HasSubstr("gemv: against plain (50.0% of a step)"));
  EXPECT_THAT(column(report["kernels"], "variant"), testing::Contains("tree+calm"));
}

TEST(Profile, ANameIsAChainOnlyIfItJoinsSitesAndIsNoneItself) {
  using Sites = std::vector<std::string>;
  const auto completed = [](sdk::KernelProfile kernel) {
    tuner::complete_sites(kernel, {"a", "b", "b+a"});
    return kernel;
  };
  EXPECT_EQ(completed({.site = "a+b+a"}).served_sites(), (Sites{"a", "b", "a"}));
  for (const char* name : {"b+a", "a+c", "a+", ""}) {
    EXPECT_EQ(completed({.site = name}).served_sites(), Sites{name});
  }
  EXPECT_EQ(completed({.site = "a+b", .sites = {"b+a", "a"}}).sites, (Sites{"b+a", "a"}));
  EXPECT_EQ(completed({.sites = {"a", "b"}}).site, "a+b");
}

// Runs its sites as one chain under any plan but the fastest.
class ChainedUnlessTuned final : public sdk::Worker {
 public:
  explicit ChainedUnlessTuned(World& world) : inner_(world.start_worker()) {}

  sdk::Description describe(const sdk::Cell& cell) override { return inner_->describe(cell); }
  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    sdk::Prepared prepared = inner_->prepare(cell, plan);
    chained_[prepared.handle] = plan.at("gemv") != "pipelined";
    return prepared;
  }
  sdk::Timing run(sdk::Handle handle) override { return inner_->run(handle); }
  void release(sdk::Handle handle) override { inner_->release(handle); }
  sdk::Verification verify(sdk::Handle handle) override { return inner_->verify(handle); }
  Kernels profile(sdk::Handle handle) override {
    if (!chained_.at(handle)) return inner_->profile(handle);
    return {{.site = "gemv+norm", .seconds = 10 * kMs, .sites = {"gemv", "norm"}}};
  }

 private:
  std::unique_ptr<sdk::Worker> inner_;
  std::map<sdk::Handle, bool> chained_;
};

TEST(Profile, ATunesStepIsThatOfThePlanThatItChose) {
  Lab lab(small_engine());
  tuner::Host host = lab.world.host();
  const tuner::WorkerSource worker{"chained",
                                   [&] { return std::make_unique<ChainedUnlessTuned>(lab.world); }};
  const Json report = json_of(tuner::tune(host, lab.database, {.worker = worker}));
  ASSERT_EQ(report["plan"], Json({{"gemv", "pipelined"}, {"norm", "tree-1024"}}));
  EXPECT_EQ(column(report["step"]["sites"], "site"), Json({"gemv", "norm"}));
  EXPECT_DOUBLE_EQ(report["step"]["step_seconds"], 9 * kMs);
  EXPECT_EQ(report["step"]["contradictions"], Json::array());
  EXPECT_DOUBLE_EQ(trial(report, "norm", "tree-1024")["step_seconds"], 2 * kMs);
  EXPECT_EQ(lab.world.runs_after_a_profile, 0);
}

TEST(Profile, PartsThatContradictTheStepAreFlagged) {
  Lab lab(small_engine());  // A step takes 10 ms.
  profile(lab, lab.world.source());
  const int64_t bytes = lab.database.query("SELECT bytes FROM profiles")[0]["bytes"];
  const auto doubts = [&](double seconds, int64_t moved, double gap = 0) {
    const Kernels kernels{{.site = "gemv", .seconds = seconds, .bytes = moved, .gap_seconds = gap}};
    return profile(lab, scripted(lab, kernels, false))["contradictions"].dump();
  };
  EXPECT_EQ(doubts(11 * kMs, bytes), "[]");
  EXPECT_EQ(doubts(2 * kMs, bytes, 30 * kMs), "[]");
  EXPECT_THAT(doubts(11, bytes), HasSubstr("times as long as a step"));
  EXPECT_THAT(doubts(2 * kMs, bytes), HasSubstr("times as long as a step"));
  EXPECT_THAT(doubts(11 * kMs, bytes / 10 * 9), HasSubstr("0.9 times the bytes of a step"));
}

RC_GTEST_PROP(Profile, ATraceHasEveryLaunchAndNoOverlapWithinATrack, ()) {
  Kernels kernels{{.site = "norm"}, {.site = "gemv"}};
  std::multiset<std::pair<int64_t, int64_t>> launched, traced;
  for (int count = *rc::gen::inRange(1, 30); count > 0; --count) {
    const int start = *rc::gen::inRange(0, 3000), end = start + *rc::gen::inRange(1, 900);
    kernels[count % 2].spans.push_back({start * 1e-9, end * 1e-9});
    launched.emplace(start, end);
  }
  Lab lab(misleading_engine());
  const Json run = profile(lab, scripted(lab, kernels, false))["run"];
  const Json trace = results::trace_of(lab.database, run);
  std::map<int, int64_t> busy_until;
  for (const Json& event : trace["traceEvents"]) {
    if (event["ph"] != "X") continue;
    const int64_t start = std::llround(event["ts"].get<double>() * 1e3);
    const int64_t end = start + std::llround(event["dur"].get<double>() * 1e3);
    RC_ASSERT(std::exchange(busy_until[event["tid"]], end) <= start);
    traced.emplace(start, end);
  }
  RC_ASSERT(traced == launched);
}

class ProfileCommand : public CommandTest {};

TEST_F(ProfileCommand, SaysWhatAWorkerOrTheDatabaseCannotTell) {
  const std::string command = "profile --worker " + worker(misleading_engine());
  const Outcome outcome = abba(command + " --trace step.json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("87.5%"));
  EXPECT_THAT(outcome.out, HasSubstr("No isolated ranks"));
  EXPECT_THAT(outcome.out, HasSubstr("No end-to-end ranks"));
  EXPECT_THAT(read("step.json"), HasSubstr("no timeline"));
  EXPECT_EQ(abba("show").out, outcome.out);

  expect_refusal(command + " --trace abba.db", "--trace names the database");
  EXPECT_EQ(abba(command + " --trace absent/step.json").status, 2);
  EXPECT_EQ(abba("show --json").json()["state"], "complete");
}

TEST_F(ProfileCommand, AccountsForTheDecodersStepOnTheCpu) {
  const Outcome outcome =
      abba("profile --model bonsai-mini --device cpu --context 16 --json --trace step.json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json report = outcome.json();
  std::map<std::string, Json> sites;
  int64_t launches = 0;
  for (const Json& site : report["sites"]) {
    sites[site["site"]] = site;
    launches += site["launches"].get<int64_t>();
  }
  // Four layers, in blocks of 128 weights and 34 bytes.
  EXPECT_EQ(sites.at("ffn_down")["bytes"], 4 * 512 * 2560 / 128 * 34);
  EXPECT_GT(sites.at("ffn_down")["roofline_fraction"], 0);
  for (const Json& variant : report["variants"]) {
    EXPECT_EQ(variant["isolated_seconds"] > 0, sites.contains(variant["site"])) << variant;
  }
  const Json phases = column(Json::parse(read("step.json"))["traceEvents"], "ph");
  EXPECT_EQ(std::count(phases.begin(), phases.end(), "X"), launches);
}

}  // namespace
}  // namespace abba::simulation
