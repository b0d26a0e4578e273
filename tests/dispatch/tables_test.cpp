// From tunes to a table: which runs it takes, its ranges, and its numerics classes.

#include <rapidcheck.h>

#include "results/dispatch/tuned_cell.hpp"
#include "results/reports/json.hpp"
#include "tests/lab/support.hpp"
#include "variants/table/json_table.hpp"

// Last, so that it is compiled against today's table.hpp, as in a production build.
#include "tests/dispatch/fixtures/table-1.inc"

namespace abba::simulation {
namespace {

using results::BitsPolicy;
using table::Match;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::ThrowsMessage;

class Tables : public testing::Test {
 protected:
  // In `small_engine`, "pipelined" is the best of the default's class, and "tensor" of all.
  void tune(int64_t batch, int64_t context, BitsPolicy bits = BitsPolicy::kKeep) {
    lab_.tune({.cell = {.batch = batch, .context = context}, .fresh = true, .bits = bits});
  }
  Variant& gemv(const std::string& name) {
    return *std::ranges::find(lab_.world.engine.sites[0].variants, name, &Variant::name);
  }
  void set_commit(const std::string& commit, bool dirty = false) {
    lab_.world.engine.environment["commit"] = commit;
    lab_.world.engine.environment["dirty"] = dirty ? "true" : "false";
  }
  results::Dispatch dispatch(const results::DispatchRequest& request = {}) {
    results::Dispatch made = results::dispatch_table(lab_.database, request);
    table_.emplace(made.table);
    return made;
  }
  // What the last table runs at "gemv".
  std::pair<Match, std::string> at(int64_t batch, int64_t context,
                                   std::string_view device = "simulator") {
    const table::Key key{device, "simulated", "decode", "greedy", "gemv", "gemv", "8x8", "f32"};
    const table::Choice choice = look_up(table_.value().entries(), key, batch, context);
    return {choice.match, choice.takes_default(gemv("full").numerics)
                              ? "default"
                              : std::string(choice.entry->variant)};
  }
  static std::pair<Match, std::string> is(Match match, const char* name) { return {match, name}; }
  void expect_refusal(const results::DispatchRequest& request, const std::string& cause) {
    EXPECT_THAT([&] { dispatch(request); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
  }

  Lab lab_{small_engine()};
  std::optional<table::JsonTable> table_;
};

TEST_F(Tables, AnUntunedValueGoesToTheCellNearestByRatio) {
  tune(1, 256);
  gemv("chunked").seconds = 6 * kMs;
  tune(1, 4096);
  tune(16, 256);
  dispatch();
  EXPECT_EQ(at(1, 256), is(Match::kExact, "pipelined"));
  EXPECT_EQ(at(4, 1024), is(Match::kInRange, "pipelined"));
  EXPECT_EQ(at(1, 1025), is(Match::kInRange, "chunked"));
  EXPECT_EQ(at(5, 256), is(Match::kInRange, "chunked"));
  EXPECT_EQ(at(16, 4096), is(Match::kInRange, "chunked"));
  EXPECT_EQ(at(17, 256), is(Match::kFallback, "default"));
  EXPECT_EQ(at(1, 255), is(Match::kFallback, "default"));
  EXPECT_EQ(at(1, 256, "another"), is(Match::kFallback, "default"));

  dispatch({.extend = true});
  EXPECT_EQ(at(1, 0), is(Match::kInRange, "pipelined"));
  EXPECT_EQ(at(1000, 1 << 30), is(Match::kInRange, "chunked"));
}

TEST_F(Tables, AChoiceIsNotSentTowardsACellWhereItFaulted) {
  tune(1, 512);
  gemv("pipelined").flaw = Flaw::kNoMemory;
  tune(16, 512);
  dispatch();
  EXPECT_EQ(at(1, 512), is(Match::kExact, "pipelined"));
  EXPECT_EQ(at(2, 512), is(Match::kFallback, "default"));
}

TEST_F(Tables, AChoiceIsNotSentTowardsACellWhereItBrokeItsPromise) {
  tune(1, 512);
  gemv("pipelined").true_numerics = "reordered";
  tune(16, 512);
  dispatch();
  EXPECT_EQ(at(2, 512), is(Match::kFallback, "default"));
}

TEST_F(Tables, AClassThatAllTunesChoseAlsoHoldsOnAFallback) {
  tune(1, 512, BitsPolicy::kTolerate);
  tune(4, 512, BitsPolicy::kTolerate);
  EXPECT_THAT(dispatch().warnings, IsEmpty());
  EXPECT_EQ(at(4, 512), is(Match::kExact, "tensor"));
  EXPECT_EQ(at(64, 512), is(Match::kFallback, "tensor"));
  EXPECT_EQ(at(4, 512, "another"), is(Match::kFallback, "default"));
}

TEST_F(Tables, TunesThatDisagreeGetTheDefaultsClassAndLoseTheirFigures) {
  tune(1, 512);
  tune(4, 512, BitsPolicy::kTolerate);
  const auto [table, warnings] = dispatch();
  EXPECT_THAT(warnings, testing::Contains(HasSubstr("pipelined replaces tensor of run 2")));
  EXPECT_EQ(at(4, 512), is(Match::kExact, "pipelined"));
  EXPECT_EQ(at(64, 512), is(Match::kFallback, "default"));
  const Json &kept = table["entries"][0]["evidence"], &replaced = table["entries"][2]["evidence"];
  EXPECT_NEAR(kept["speedup"]["estimate"].get<double>(), 10.0 / 9, 0.005);
  EXPECT_EQ(replaced["replaces"], "tensor");
  EXPECT_EQ(replaced["speedup"], nullptr);
  EXPECT_EQ(replaced["bits"], nullptr);
}

TEST_F(Tables, WithoutDeclaredClassesOtherBitsAreAClassOfTheirOwn) {
  for (Variant& variant : lab_.world.engine.sites[0].variants) {
    variant.true_numerics = std::exchange(variant.numerics, "");
  }
  tune(1, 512, BitsPolicy::kTolerate);
  dispatch();
  EXPECT_EQ(at(64, 512), is(Match::kFallback, "tensor"));
  tune(4, 512);
  dispatch();
  EXPECT_NE(at(1, 512).second, "tensor");
  EXPECT_EQ(at(4, 512), is(Match::kExact, "pipelined"));
  EXPECT_EQ(at(64, 512), is(Match::kFallback, "default"));
}

TEST_F(Tables, CellsWithNoClassInCommonAreRefused) {
  tune(1, 512);
  lab_.world.engine.plans.clear();
  lab_.world.engine.sites[0].variants = {{"wide", kMs, "wide"}};
  tune(4, 512);
  expect_refusal({}, "no numerics class of site gemv serves every cell");
}

TEST_F(Tables, ATableDrawsOnOneCommitUnlessRunsAreNamed) {
  set_commit("aaaa1111");
  tune(1, 512);
  tune(4, 512);
  set_commit("aabb2222");
  tune(1, 512);
  const auto runs_of = [&](const results::DispatchRequest& request) {
    const Json table = dispatch(request).table;
    std::set<int> runs;
    for (const Json& entry : table["entries"]) runs.insert(entry["evidence"]["run"].get<int>());
    return runs;
  };
  EXPECT_THAT(runs_of({}), ElementsAre(3));
  EXPECT_THAT(dispatch().warnings, ElementsAre(HasSubstr("leaves out 1 of 2 cells")));
  EXPECT_THAT(runs_of({.commit = "aaaa"}), ElementsAre(1, 2));
  EXPECT_THAT(runs_of({.runs = {3, 2, 1}}), ElementsAre(2, 3));
  expect_refusal({.commit = "aa"}, "several commits");
  expect_refusal({.commit = "%"}, "no complete tune of a commit");
  expect_refusal({.runs = {9}}, "run 9 is not a complete tune");
}

TEST_F(Tables, DirtyTunesNeedLeave) {
  set_commit("aaaa1111");
  tune(1, 512);
  set_commit("aaaa1111", /*dirty=*/true);
  tune(1, 512);
  expect_refusal({}, "run 2 is dirty");
  expect_refusal({.runs = {2}}, "run 2 is dirty");
  EXPECT_EQ(dispatch({.commit = "aaaa"}).table["entries"][0]["evidence"]["run"], 1);
  EXPECT_EQ(dispatch({.allow_dirty = true}).table["entries"][0]["evidence"]["dirty"], true);
}

TEST_F(Tables, TheOrderOfTuningChangesNoChoiceOrRange) {
  tune(1, 512);
  tune(8, 64);
  const Json first = dispatch().table;
  tune(8, 64);
  tune(1, 512);
  const Json diff = results::json_of(results::dispatch_diff(first, dispatch().table));
  EXPECT_THAT(diff["changes"], IsEmpty());
  EXPECT_EQ(diff["unchanged"], 6);
}

TEST_F(Tables, CellsThatOnlyTheWorkersOwnKeysTellApartAreWarnedOf) {
  lab_.tune({.cell = {.sampling = "seeded", .temperature = 1}});
  lab_.tune({.cell = {.sampling = "seeded", .temperature = 2}});
  lab_.tune({.cell = {.extra = {{"experts", 4}}}});
  lab_.tune({.cell = {.extra = {{"experts", 4}}}});
  EXPECT_THAT(dispatch().warnings, IsEmpty());
  lab_.tune({.cell = {.extra = {{"experts", 8}}}});
  EXPECT_THAT(dispatch().warnings, ElementsAre(HasSubstr("run 5, which replaces tunes whose")));
}

TEST_F(Tables, TheHeaderSaysWhenBitsWereNotChecked) {
  const auto header = [&] { return results::dispatch_header(dispatch().table); };
  tune(1, 512);
  EXPECT_THAT(header(), testing::Not(HasSubstr("// Unchecked")));
  tune(4, 512, BitsPolicy::kIgnore);
  EXPECT_THAT(header(), HasSubstr("// Unchecked"));
}

TEST_F(Tables, TheTunesBeforeATableAreTheLastOfEachCellAtAnyCommit) {
  const auto before = [&](const results::DispatchRequest& request) {
    return results::tunes_before(lab_.database, dispatch(request).table);
  };
  set_commit("aaaa1111");
  tune(1, 512);
  EXPECT_THAT(before({}), IsEmpty());
  tune(1, 512);
  tune(4, 512);
  set_commit("bbbb2222");
  tune(1, 512);
  tune(4, 512);
  tune(4, 64);
  EXPECT_THAT(before({}), testing::UnorderedElementsAre(2, 3));
  EXPECT_THAT(before({.commit = "aaaa"}), ElementsAre(1));
}

// The files in fixtures/ stand for what users already have, so they never change.
TEST(Format1, ItsJsonAndItsHeaderAreReadAlike) {
  const table::JsonTable json(results::read_dispatch_table(ABBA_TABLE_1));
  for (const auto entries : {json.entries(), std::span<const table::Entry>(dispatch::kEntries)}) {
    const table::Key key{"A CPU",    "bonsai-mini", "decode", "greedy",
                         "ffn_norm", "add_rms",     "512",    "f32,f32,f16"};
    const table::Choice tuned = look_up(entries, key, 1, 16);
    ASSERT_EQ(tuned.match, Match::kExact);
    EXPECT_EQ(tuned.entry->variant, "tree-1024");
    EXPECT_EQ(tuned.entry->numerics, "tree-1024");
    EXPECT_EQ(tuned.entry->fingerprint, "0123456789abcdef");
    EXPECT_EQ(tuned.entry->backend, "cpu");
    EXPECT_EQ(tuned.entry->run, 1);
    EXPECT_EQ(tuned.entry->speedup, 1.25);
    EXPECT_EQ(look_up(entries, key, 2, 64).match, Match::kInRange);
    const table::Choice beyond = look_up(entries, key, 3, 16);
    ASSERT_FALSE(beyond.takes_default("tree-256"));
    EXPECT_EQ(beyond.match, Match::kFallback);
    EXPECT_EQ(beyond.entry->variant, "tree-1024-on-256");
  }
}

TEST(Ranges, EveryPointBetweenTheCellsHasExactlyOneEntry) {
  EXPECT_TRUE(rc::check([] {
    const auto point = rc::gen::pair(rc::gen::inRange(1, 20), rc::gen::inRange(0, 40));
    std::vector<results::TunedCell> cells;
    for (const auto& [batch, context] :
         *rc::gen::nonEmpty(rc::gen::container<std::vector<std::pair<int, int>>>(point))) {
      const auto same = [b = batch, c = context](const results::TunedCell& cell) {
        return cell.batch == b && cell.context == c;
      };
      if (cells.size() == 6 || std::ranges::any_of(cells, same)) continue;
      cells.push_back({.batch = batch, .context = context});
      results::TunedSite& site = cells.back().sites["site"];
      site.variant = "v";
      site.offers["v"] = {};
    }
    std::vector<results::Coverage> coverages;
    results::Coverage hull{{20, 0}, {40, 0}};
    for (const results::TunedCell& cell : cells) {
      const auto& own = coverages.emplace_back(coverage_of(cells, cell, "site", false));
      RC_ASSERT(own.batch.contains(cell.batch) && own.context.contains(cell.context));
      hull = {
          {std::min(hull.batch.first, cell.batch), std::max(hull.batch.last, cell.batch)},
          {std::min(hull.context.first, cell.context), std::max(hull.context.last, cell.context)}};
    }
    for (int batch = 0; batch <= 20; ++batch) {
      for (int context = 0; context <= 40; ++context) {
        const auto covers = [&](const results::Coverage& coverage) {
          return coverage.batch.contains(batch) && coverage.context.contains(context);
        };
        if (std::ranges::count_if(coverages, covers) != (covers(hull) ? 1 : 0)) RC_FAIL("a gap");
      }
    }
  }));
}

}  // namespace
}  // namespace abba::simulation
