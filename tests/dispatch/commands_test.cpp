// `abba dispatch`, `diff` and `check`, as a user runs them.

#include <fmt/format.h>

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

class DispatchCommands : public CommandTest {
 protected:
  std::string on_worker() { return " --worker " + worker(engine_); }
  void make_table(const std::string& name = "table.json", const std::string& options = "") {
    const Outcome tuned = abba("tune --fresh " + options + on_worker());
    ASSERT_EQ(tuned.status, 0) << tuned.err;
    ASSERT_EQ(abba("dispatch --output " + name).status, 0);
  }
  Outcome check(const std::string& options = "") {
    return abba("dispatch check table.json " + options + on_worker());
  }
  Variant& gemv(const std::string& name) {
    return *std::ranges::find(engine_.sites[0].variants, name, &Variant::name);
  }

  Engine engine_ = small_engine();
};

TEST_F(DispatchCommands, TheHeaderStandsAloneAndKeepsAnyText) {
  gemv("pipelined").name =
      "a\"b\\\n*/ ?\?/ \xc3\xa9"
      "7";
  make_table();
  ASSERT_EQ(abba("dispatch --format header --output table.hpp").status, 0);
  EXPECT_EQ(abba("dispatch --from table.json --format header").out, read("table.hpp"));
  write("use.cpp", R"(
      #include "table.hpp"
      using namespace abba;
      constexpr table::Key key{"simulator", "simulated", "decode", "greedy",
                               "gemv",      "gemv",      "8x8",    "f32"};
      constexpr table::Choice choice = look_up(dispatch::kEntries, key, 1, 512);
      static_assert(choice.match == table::Match::kExact);
      static_assert(choice.entry->variant == "a\"b\\\n*/ ?\?/ \xc3\xa9" "7");
      static_assert(*choice.entry->run == 1 && *choice.entry->speedup > 1.1);
      static_assert(look_up(dispatch::kEntries, key, 2, 512).match == table::Match::kFallback);)");
  const std::string compile =
      fmt::format("c++ -std=c++17 -Wall -Wextra -Wpedantic -Werror -fsyntax-only '{}/use.cpp'",
                  folder_.string());
  EXPECT_EQ(std::system(compile.c_str()), 0);
}

TEST_F(DispatchCommands, DiffExplainsAChange) {
  make_table("old.json");
  engine_.sites[1].variants[0].fingerprint = "2";
  make_table("new.json", "--bits tolerate --site gemv");
  const Outcome diff = abba("dispatch diff old.json new.json");
  EXPECT_EQ(diff.status, 0);
  for (const char* part : {"variant pipelined became tensor", "so tokens may change",
                           "before: run 1, plan speedup 1.11", "so its code changed"}) {
    EXPECT_THAT(diff.out, HasSubstr(part));
  }
  const Json change = abba("dispatch diff old.json new.json --json").json()["changes"][0];
  EXPECT_EQ(change["fields"], Json({"variant", "numerics"}));
  EXPECT_EQ(change["after"]["evidence"]["run"], 2);
  EXPECT_EQ(abba("dispatch diff new.json new.json").out, "0 changed, 4 unchanged\n");
}

TEST_F(DispatchCommands, CheckFailsOnlyForTheTablesOwnKernels) {
  make_table();
  gemv("chunked").fingerprint = "edited";
  EXPECT_EQ(check().status, 0);

  const auto expect_stale = [&](const char* kind, const char* cause) {
    const Outcome outcome = check("--json");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(outcome.json()["cells"][0]["problems"][0]["kind"], kind);
  };
  gemv("full").fingerprint = "edited";
  expect_stale("changed", "the fallback full at gemv has changed");
  gemv("pipelined").fingerprint = "edited";
  expect_stale("changed", "pipelined at gemv has changed: its fingerprint was 1, and is edited");
  gemv("pipelined").fingerprint = "";
  expect_stale("no-fingerprint", "pipelined at gemv has no fingerprint");
  gemv("pipelined").name = "renamed";
  expect_stale("gone", "pipelined at gemv is gone");
}

TEST_F(DispatchCommands, ATableForAnotherDeviceFallsBackAndIsNotPassedAsChecked) {
  make_table("table.json", "--bits tolerate");
  engine_.environment["device"] = "another";
  const Outcome decoded = abba("decode --json --plan table.json" + on_worker());
  EXPECT_EQ(decoded.status, 0);
  EXPECT_EQ(decoded.json()["plan"]["gemv"], "full");
  EXPECT_THAT(decoded.err, HasSubstr("fell back to the default for every site"));
  const Outcome checked = check();
  EXPECT_EQ(checked.status, 3);
  EXPECT_THAT(checked.err, HasSubstr("no entry for another"));
}

TEST_F(DispatchCommands, ATableThatNamesASnapshotAppliesToItsHubModel) {
  make_table("table.json", "--model " + std::string(40, 'a') + "/config.json@3fa9c1");
  const auto variant_for = [&](const std::string& model) {
    return abba("decode --json --plan table.json --model " + model + on_worker())
        .json()["plan"]["gemv"];
  };
  EXPECT_EQ(variant_for("me/tiny@3fa9c1"), "pipelined");
  EXPECT_EQ(variant_for("me/tiny@3fa9c2"), "full");
}

TEST_F(DispatchCommands, MeasuringConfirmsSpeedAndBits) {
  make_table();
  make_table("table.json", "--batch 4");
  const Outcome fine = check("--measure --json");
  EXPECT_EQ(fine.status, 0) << fine.err;
  const Json cells = fine.json()["cells"];
  ASSERT_EQ(cells.size(), 2U);
  for (const Json& cell : cells) {
    EXPECT_NEAR(cell["measured"]["speedup"]["estimate"].get<double>(), 10.0 / 9, 0.005);
  }

  gemv("pipelined").seconds = 9 * kMs;
  EXPECT_EQ(check().status, 0);
  const Outcome slower = check("--measure");
  EXPECT_EQ(slower.status, 1);
  EXPECT_THAT(slower.err, HasSubstr("slower"));

  // Both sides of the comparison change alike, so only the tune's hash can tell.
  gemv("pipelined").seconds = 7 * kMs;
  engine_.sites[1].variants[0].true_numerics = "reordered";
  const Outcome other_bits = check("--measure");
  EXPECT_EQ(other_bits.status, 1);
  EXPECT_THAT(other_bits.err, HasSubstr("and its tune gave"));
}

TEST_F(DispatchCommands, EveryReaderRefusesABadTableWithItsCause) {
  make_table();
  const Json table = Json::parse(read("table.json"));
  const auto edited = [&](const char* pointer, const Json& value) {
    Json copy = table;
    copy[Json::json_pointer(pointer)] = value;
    return copy.dump();
  };
  for (const auto& [content, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {read("table.json").substr(0, 900), "not valid JSON"},
           {edited("/format", 2), "from a newer abba"},
           {edited("/entries/1/batch/last", 0), "entry 2: 'batch' is an empty range"},
           {edited("/entries/0/variant", 3), "entry 1: 'variant' must be a string"},
           {edited("/entries/-", table["entries"][0]), "entries 1 and 3 overlap, at site gemv"},
           {edited("/fallbacks/0/numerics", "mma"),
            "gemv of simulated has two numerics classes"}}) {
    write("bad.json", content);
    expect_refusal("dispatch check bad.json" + on_worker(), cause);
    expect_refusal("dispatch diff table.json bad.json", cause);
    expect_refusal("dispatch --from bad.json --format header --output table.hpp", cause);
    expect_refusal("decode --plan bad.json" + on_worker(), cause);
  }
  EXPECT_FALSE(std::filesystem::exists(folder_ / "table.hpp"));
}

TEST_F(DispatchCommands, BadUsageIsNamed) {
  expect_refusal("dispatch check", "name a table");
  expect_refusal("dispatch diff one.json", "name two tables");
  expect_refusal("dispatch check absent.json", "absent.json");
  expect_refusal("dispatch --run 1 --commit abc", "--commit excludes --run");
  expect_refusal("dispatch --format yaml", "--format");
  expect_refusal("dispatch --extend check table.json", "options go after");
  for (const std::string command : {"dispatch check", "dispatch diff"}) {
    EXPECT_THAT(abba(command + " --help").out, HasSubstr("Example:\n  abba " + command));
  }
}

}  // namespace
}  // namespace abba::simulation
