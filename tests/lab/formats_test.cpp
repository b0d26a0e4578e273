// The released formats: protocol 1, and the database and dispatch table of format 1. The files in
// fixtures/ stand for what users already have, so they never change.

#include <SQLiteCpp/Database.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "results/dispatch/dispatch_table.hpp"
#include "results/exchange/benchmark_output.hpp"
#include "results/store/cell_log.hpp"
#include "tests/lab/support.hpp"
#include "variants/table/json_table.hpp"

namespace abba::simulation {
namespace {

using Access = results::Database::Access;

class Formats : public CommandTest {
 protected:
  Formats() {
    std::filesystem::copy(ABBA_FIXTURES, folder_);
    SQLite::Database(path(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
        .exec(read("database-1.sql"));
  }
  std::string path() const { return folder_ / "abba.db"; }
};

TEST_F(Formats, ADatabaseOfFormat1GivesItsTableAndTakesNewRuns) {
  const Json report = abba("show 1 --json").json();
  EXPECT_EQ(report["plan"]["gemv"], "pipelined");
  EXPECT_NEAR(report["speedup"]["estimate"].get<double>(), 10.0 / 9, 0.002);
  const Json then = Json::parse(read("table-1.json")), now = abba("dispatch").json();
  for (const Json& change : Json::diff(then, now)) EXPECT_EQ(change["op"], "add") << change;

  const Outcome tuned = abba("tune --worker " + worker(small_engine()));
  EXPECT_EQ(tuned.status, 0);
  EXPECT_THAT(tuned.err, HasSubstr("stored choices"));
}

TEST_F(Formats, AnOldDatabaseEndsWithTheSchemaOfANewOne) {
  const std::string schema = "SELECT name, sql FROM sqlite_master ORDER BY name";
  EXPECT_EQ(results::Database(path(), Access::kWrite).query(schema),
            results::Database(":memory:", Access::kWrite).query(schema));
}

TEST_F(Formats, ATableOfFormat1IsRun) {
  const Outcome outcome =
      abba("decode --json --plan table-1.json --worker " + worker(small_engine()));
  EXPECT_EQ(outcome.json()["plan"]["gemv"], "pipelined");
  EXPECT_EQ(outcome.json()["fallbacks"], Json::array());
}

TEST(Table, LookUpSaysHowItMatched) {
  static constexpr table::Key kKey{"gpu", "model", "decode", "greedy", "site"};
  static constexpr std::array kEntries{table::Entry{kKey, {1, 3}, {0, 1023}, 1, 512, "small"},
                                       table::Entry{kKey, {4, 16}, {0, 1023}, 8, 512, "large"}};
  static_assert(look_up(kEntries, kKey, 8, 512).match == table::Match::kExact);
  EXPECT_EQ(look_up(kEntries, kKey, 3, 512).match, table::Match::kInRange);
  EXPECT_EQ(look_up(kEntries, kKey, 4, 0).entry->variant, "large");
  EXPECT_EQ(look_up(kEntries, kKey, 1, 1024).match, table::Match::kFallback);
  EXPECT_EQ(look_up(kEntries, {"cpu", "model", "decode", "greedy", "site"}, 1, 512).entry, nullptr);
}

RC_GTEST_PROP(Table, ADamagedFieldIsReadOrRefusedByName, ()) {
  const Json flat = results::read_json_file(ABBA_FIXTURES "/table-1.json").flatten();
  const auto field = std::next(flat.begin(), *rc::gen::inRange<int64_t>(0, std::ssize(flat)));
  const Json::json_pointer pointer(field.key());
  Json document = flat.unflatten();
  document[pointer] = *rc::gen::element(Json(), Json(-1), Json(0.5), Json("x"), Json::array());
  try {
    RC_ASSERT(table::JsonTable(document).entries().size() == 2U);
  } catch (const std::invalid_argument& error) {
    RC_ASSERT(std::string(error.what()).find(pointer.back()) != std::string::npos);
  }
}

RC_GTEST_PROP(Protocol, AnyLineGetsOneLineOfJson, (const std::string& line)) {
  World world(small_engine());
  const std::string reply = sdk::answer(*world.start_worker(), line);
  RC_ASSERT(reply.find('\n') == std::string::npos);
  RC_ASSERT(Json::parse(reply)["kind"] == "invalid-input");
}

TEST(Protocol, RepliesRepeatTheIdAndIgnoreUnknownFields) {
  World world(small_engine());
  const auto worker = world.start_worker();
  const auto ask = [&](const char* line) { return Json::parse(sdk::answer(*worker, line)); };
  const Json described = ask(R"({"id": 4, "op": "describe", "new": 1})");
  EXPECT_EQ(described["id"], 4);
  EXPECT_EQ(described["protocol"], 1);
  EXPECT_EQ(described["sites"][0]["default"], "full");
  EXPECT_EQ(ask(R"({"id": 5, "op": "dance"})")["kind"], "unsupported");
  EXPECT_EQ(ask(R"({"id": 6, "op": "run"})")["error"], "'handle' is missing");
}

TEST(Protocol, ACellKeepsTheUsersKeys) {
  const Json cell = {{"model", "m"}, {"phase", "decode"},    {"batch", 2},
                     {"context", 8}, {"sampling", "greedy"}, {"experts", 4}};
  EXPECT_EQ(cell.get<sdk::Cell>().extra, Json({{"experts", 4}}));
  EXPECT_EQ(Json(cell.get<sdk::Cell>()), cell);
}

TEST(Benchmarks, RowsAreStoredInSecondsWithTheirCounters) {
  results::Database database(":memory:", Access::kWrite);
  results::RunLog log(database, results::RunKind::kBench, {});
  results::CellLog(log, "bench", sdk::Environment())
      .add_benchmarks(results::benchmarks_in(Json::parse(R"([
      {"name": "rms", "iterations": 9, "real_time": 2, "time_unit": "ms", "threads": 1, "GB/s": 7},
      {"name": "rms_cv", "aggregate_name": "cv", "aggregate_unit": "percentage", "real_time": 0.1},
      {"name": "gemv", "error_message": "no memory", "real_time": 0, "time_unit": "ns"}])")));
  const Json rows = json_of(results::read_run(database, log.id()))["benchmarks"];
  EXPECT_EQ(rows[0]["seconds"], 0.002);
  EXPECT_EQ(rows[0]["counters"], Json({{"GB/s", 7}}));
  EXPECT_TRUE(rows[1]["seconds"].is_null());
  EXPECT_TRUE(rows[2]["seconds"].is_null());
  EXPECT_EQ(rows[2]["error"], "no memory");
}

}  // namespace
}  // namespace abba::simulation
