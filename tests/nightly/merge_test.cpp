#include "results/store/merge.hpp"

#include "results/store/run_log.hpp"
#include "tests/nightly/night_fixture.hpp"

namespace abba::simulation {
namespace {

using results::Database;

Json tables_of(Database& database) {
  return database.query("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid");
}

Json columns_of(Database& database, const Json& table) {
  return database.query(R"sql(
      SELECT c.name, c.type, k."table" AS parent, c.pk = 1 AND c.name = 'id' AS is_id
      FROM pragma_table_info(?1) c LEFT JOIN pragma_foreign_key_list(?1) k ON k."from" = c.name)sql",
                        {table});
}

// Adds a complete run with one row, numbered `id`, in every table. Its texts hold `uid`.
void fill_every_table(Database& database, const std::string& uid, int64_t id) {
  database.transaction([&] {
    database.query("PRAGMA defer_foreign_keys = ON");
    for (const Json& table : tables_of(database)) {
      Json row;
      for (const Json& column : columns_of(database, table["name"])) {
        const std::string name = column["name"];
        const Json& type = column["type"];
        const bool is_id = column["is_id"] == 1 || !column["parent"].is_null();
        row[name] = type == "TEXT"   ? Json(uid)
                    : type == "JSON" ? Json::array({uid, name})
                    : type == "REAL" ? Json(0.1 + uid[0])
                                     : Json(is_id ? id : 1);
      }
      if (table["name"] == "runs") row["state"] = "complete";
      database.insert(table["name"].get<std::string>(), row);
    }
  });
}

class Merge : public NightTest {
 public:
  std::string path(const std::string& name) const { return folder_ / name; }
  Database open(const std::string& name) const { return {path(name), Database::Access::kWrite}; }

  void fill(const std::string& name, const std::string& uid, int64_t id) const {
    Database database = open(name);
    fill_every_table(database, uid, id);
  }

  Json dump(const std::string& name) const {
    Database database = open(name);
    Json all;
    for (const Json& table : tables_of(database)) {
      const std::string table_name = table["name"];
      all[table_name] = database.query("SELECT * FROM " + table_name);
    }
    return all;
  }

  // Tunes in `name`, and is interrupted after `runs` timed runs if it gets that far.
  void tune(const std::string& name, int64_t runs, std::optional<int64_t> resume = {}) const {
    World world(small_engine());
    world.on_run = [&](const sdk::Plan&) {
      if (world.runs >= runs) throw base::Interrupted(2);
    };
    Database database = open(name);
    tuner::Host host = world.host();
    try {
      tuner::tune(host, database, {.worker = world.source(), .resume = resume});
    } catch (const base::Interrupted&) {
      return;
    }
  }

  Json report(const std::string& name, int64_t run) const {
    Database database = open(name);
    Json report = json_of(results::read_run(database, run));
    report.erase("run");
    for (Json& plan : report["named_plans"]) plan.erase("comparison");
    return report;
  }
};

TEST_F(Merge, EveryTableSurvivesWithItsReferencesRenumbered) {
  for (const char* name : {"abba.db", "other.db", "wanted.db"}) {
    open(name).query(
        "CREATE TABLE later (id INTEGER PRIMARY KEY, other_id INTEGER REFERENCES runs, "
        "tuning_id INTEGER NOT NULL REFERENCES tunings, note TEXT)");
  }
  fill("abba.db", "ours", 1);
  fill("other.db", "theirs", 1);
  fill("wanted.db", "ours", 1);
  fill("wanted.db", "theirs", 2);
  EXPECT_EQ(abba("merge other.db --json").json()["added"], 1);
  EXPECT_EQ(Json::diff(dump("abba.db"), dump("wanted.db")), Json::array());

  const Json again = abba("merge other.db wanted.db --json").json();
  EXPECT_EQ(again["added"], 0);
  EXPECT_EQ(again["unchanged"], 3);
  EXPECT_EQ(dump("abba.db"), dump("wanted.db"));
}

TEST_F(Merge, AReferenceToARunThatBothHaveFindsOurCopy) {
  fill("abba.db", "shared", 5);
  fill("other.db", "shared", 1);
  fill("other.db", "profile", 2);
  open("other.db").query("UPDATE profiles SET tuned_cell_id = 1");
  ASSERT_EQ(abba("merge other.db").status, 0);
  EXPECT_EQ(query("SELECT tuned_cell_id FROM profiles WHERE cell_id = 6")[0]["tuned_cell_id"], 5);
}

TEST_F(Merge, AnUnfinishedRunIsBroughtUpToDateAndNeverBack) {
  tune("task.db", 100);
  std::filesystem::copy(path("task.db"), path("early.db"));
  fill("abba.db", "before", 1);
  ASSERT_EQ(abba("merge task.db").status, 0);
  fill("abba.db", "after", 1000);
  for (const int64_t runs : {100, 1'000'000}) {
    tune("task.db", runs, 1);
    EXPECT_EQ(abba("merge task.db --json").json()["updated"], 1);
    EXPECT_EQ(report("abba.db", 2), report("task.db", 1));
    const Json merged = dump("abba.db");
    EXPECT_EQ(abba("merge early.db task.db --json").json()["unchanged"], 2);
    EXPECT_EQ(dump("abba.db"), merged);
    EXPECT_EQ(query("PRAGMA foreign_key_check"), Json::array());
  }
  EXPECT_EQ(report("abba.db", 2)["state"], "complete");
}

TEST_F(Merge, TakesWhatALiveRunHasCommitted) {
  Database live = open("live.db");
  results::RunLog log(live, results::RunKind::kTune, {});
  EXPECT_EQ(abba("merge live.db --json").json()["added"], 1);
  log.finish(results::RunState::kFailed, "no luck");
  EXPECT_EQ(abba("merge live.db --json").json()["updated"], 1);
  EXPECT_EQ(query("SELECT error FROM runs")[0]["error"], "no luck");
}

TEST_F(Merge, AnyErrorLeavesTheTargetAsItWas) {
  fill("abba.db", "ours", 1);
  const Json before = dump("abba.db");
  for (const char* name : {"good.db", "dangling.db", "newer.db", "wider.db"}) fill(name, name, 1);
  {
    Database dangling = open("dangling.db");
    dangling.query("PRAGMA foreign_keys = OFF");
    dangling.query("UPDATE trials SET comparison_id = 99");
  }
  open("newer.db").query("PRAGMA user_version = 99");
  open("wider.db").query("ALTER TABLE checks ADD COLUMN remark TEXT");
  write("text.db", "no database, but long enough to be taken for the start of one");
  const std::string whole = read("good.db");
  write("cut.db", whole.substr(0, whole.size() / 2));

  expect_refusal("merge good.db dangling.db", "trials.comparison_id refers to row 99");
  expect_refusal("merge good.db newer.db", "newer abba");
  expect_refusal("merge good.db wider.db", "remark");
  expect_refusal("merge good.db text.db", "text.db");
  expect_refusal("merge good.db cut.db", "cut.db");
  expect_refusal("merge good.db absent.db", "no such file");
  expect_refusal("merge good.db ./abba.db", "into itself");
  expect_refusal("merge", "name the databases");
  int rows = 0;
  const auto interrupt = [&] {
    if (++rows == 10) throw base::Interrupted(2);
  };
  EXPECT_THROW(results::merge(path("abba.db"), {{path("good.db")}}, interrupt), base::Interrupted);
  EXPECT_EQ(dump("abba.db"), before);
}

TEST_F(Merge, ANightKeepsItsCellsAndFindings) {
  write_night({{"worker", simulator(engine(1.1))},
               {"reference", {{"worker", simulator(engine(), "old.json")}}}});
  const Json recorded = night(1, "--db other.db");
  fill("abba.db", "before", 1);
  ASSERT_EQ(abba("merge other.db").status, 0);
  const Json merged = abba("show 2 --json").json();
  EXPECT_EQ(merged["findings"][0]["speedup"], recorded["findings"][0]["speedup"]);
  EXPECT_EQ(merged["findings"][0]["run"], 4);
  EXPECT_EQ(merged["cells"][0]["tune"], 3);
}

}  // namespace
}  // namespace abba::simulation
