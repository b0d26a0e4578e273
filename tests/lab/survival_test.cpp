// Real crashes, hangs, signals and damaged databases.

#include <fmt/format.h>

#include <csignal>
#include <fstream>
#include <list>
#include <thread>

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

// Enough variants that a tune outlasts the test's interference.
Engine long_engine(int variants = 300) {
  Engine engine = small_engine();
  for (int i = 0; i < variants; ++i)
    engine.sites[0].variants.push_back({fmt::format("filler-{}", i), 8.5 * kMs});
  return engine;
}

bool is_running(const std::string& pid) {
  std::string stat;
  std::getline(std::ifstream("/proc/" + pid + "/stat"), stat);
  return stat.find("abba-simulator") != std::string::npos && stat.find(") Z") == std::string::npos;
}

class Survival : public CommandTest {
 protected:
  int64_t blocks_finished() { return std::ssize(read("engine.json.blocks")); }
  int64_t blocks_stored() { return query("SELECT count(*) / 4 AS n FROM samples")[0]["n"]; }

  void expect_no_worker_lives_on() {
    std::istringstream pids(read("engine.json.pids"));
    const double deadline = base::steady_seconds() + 30;
    for (std::string pid; pids >> pid;) {
      while (is_running(pid) && base::steady_seconds() < deadline) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      EXPECT_FALSE(is_running(pid));
    }
  }

  void expect_refused_and_untouched(const std::string& cause) {
    const std::string before = read("abba.db");
    expect_refusal("tune --worker " + worker(small_engine()), cause);
    EXPECT_TRUE(read("abba.db") == before);
  }
};

TEST_F(Survival, ACrashAndAHangAreRecordedAndTheRunGoesOn) {
  Engine engine = small_engine();
  engine.sites[0].variants.push_back({"crashes", kMs, "exact", Flaw::kCrash});
  engine.sites[0].variants.push_back({"hangs", kMs, "exact", Flaw::kHang});
  const Json report = abba("tune --json --timeout 1s --worker " + worker(engine)).json();
  EXPECT_EQ(report["plan"]["gemv"], "pipelined");
  EXPECT_EQ(trial(report, "gemv", "crashes")["status"], "crashed");
  EXPECT_EQ(trial(report, "gemv", "hangs")["status"], "timed-out");
  EXPECT_EQ(blocks_stored(), blocks_finished());
  expect_no_worker_lives_on();
}

TEST_F(Survival, AHungWorkerBehindAShellDiesWithAKilledLab) {
  const Engine engine{.sites = {{"site", {{"hangs", kMs, "exact", Flaw::kHang}}}}};
  Abba lab(folder_, "tune --worker " + worker(engine) + "'; exit'");
  ASSERT_TRUE(lab.wait_until([&] { return !read("engine.json.pids").empty(); }));
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  lab.signal(SIGKILL);
  EXPECT_EQ(lab.finish().status, 128 + SIGKILL);
  expect_no_worker_lives_on();
}

TEST_F(Survival, CtrlCLeavesARunThatResumesWithItsOwnOptions) {
  Abba lab(folder_, "tune --bits tolerate --worker " + worker(long_engine()));
  ASSERT_TRUE(lab.wait_until([&] { return blocks_finished() > 20; }));
  lab.signal(SIGINT);
  EXPECT_EQ(lab.finish().status, 128 + SIGINT);
  expect_no_worker_lives_on();
  EXPECT_EQ(abba("runs --json").json()["runs"][0]["state"], "interrupted");
  EXPECT_THAT(abba("show").out, HasSubstr("--resume 1"));
  expect_refusal("tune --resume 1 --batch 2", "other options");

  const Json report = abba("tune --resume --json").json();
  EXPECT_EQ(report["run"], 1);
  EXPECT_EQ(report["state"], "complete");
  EXPECT_EQ(report["plan"]["gemv"], "tensor");
}

TEST_F(Survival, AHundredKillsLoseNoFinishedBlock) {
  const std::string tune = "tune --resume --json --worker " + worker(long_engine(40));
  std::mt19937_64 random(1);
  int kills = 0;
  while (kills < 100) {
    // A quarter of the kills come during start-up, and the others among the measurements.
    const int64_t target =
        blocks_finished() + (random() % 4 == 0 ? 0 : static_cast<int64_t>(random() % 30));
    Abba lab(folder_, tune);
    lab.wait_until([&] { return blocks_finished() >= target; });
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 10'000));
    lab.signal(SIGKILL);
    kills += lab.finish().status == 0 ? 0 : 1;
    expect_no_worker_lives_on();
    if (!std::filesystem::exists(folder_ / "abba.db")) continue;
    ASSERT_EQ(query("PRAGMA integrity_check")[0]["integrity_check"], "ok");
    ASSERT_GE(blocks_stored(), blocks_finished());
    ASSERT_EQ(
        query("SELECT 1 FROM samples GROUP BY replicate_id, block HAVING count(*) != 4").size(),
        0U);
  }
  EXPECT_EQ(abba(tune).json()["plan"]["gemv"], "pipelined");
  const Json runs = abba("runs --json").json()["runs"];
  for (const Json& run : runs) EXPECT_EQ(run["state"], "complete");
  fmt::print("{} kills over {} runs: {} blocks finished, {} stored\n", kills, runs.size(),
             blocks_finished(), blocks_stored());
}

TEST_F(Survival, SeveralRunsWriteToOneNewDatabase) {
  const std::string tune = "tune --json --worker " + worker(long_engine(10));
  std::list<Abba> labs;
  while (labs.size() < 4) labs.emplace_back(folder_, tune);
  std::set<int> ids;
  for (Abba& lab : labs) {
    const Outcome outcome = lab.finish();
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    ids.insert(outcome.json()["run"].get<int>());
  }
  EXPECT_EQ(ids.size(), 4U);
  EXPECT_EQ(blocks_stored(), blocks_finished());
}

TEST_F(Survival, RunsOnOneGpuTakeTurns) {
  Engine engine = long_engine(60);
  engine.environment["device_id"] = folder_;
  const std::string tune = "tune --worker " + worker(engine);
  Abba first(folder_, tune);
  ASSERT_TRUE(first.wait_for_error_text("run 1"));
  first.signal(SIGSTOP);
  Abba second(folder_, tune + " --db second.db");
  EXPECT_TRUE(second.wait_for_error_text("waiting for another abba run"));
  first.signal(SIGCONT);
  EXPECT_EQ(first.finish().status, 0);
  EXPECT_EQ(second.finish().status, 0);
  EXPECT_LE(abba("show --json").json()["finished"],
            abba("show --json --db second.db").json()["started"]);
}

TEST_F(Survival, AFullDiskEndsTheRunAndHarmsNothing) {
  const std::string tune = "tune --json --worker " + worker(long_engine(10));
  const Json first = abba(tune).json();
  const Outcome full = Abba(folder_, tune, "ulimit -f 1000;").finish();
  EXPECT_EQ(full.status, 3);
  EXPECT_THAT(full.err, HasSubstr("abba: database 'abba.db'"));
  EXPECT_EQ(query("PRAGMA integrity_check")[0]["integrity_check"], "ok");
  EXPECT_EQ(abba("show 1 --json").json(), first);
  EXPECT_EQ(abba(tune + " --resume").json()["run"], 2);
}

TEST_F(Survival, ACorruptDatabaseIsLeftUntouched) {
  ASSERT_EQ(abba("tune --worker " + worker(small_engine())).status, 0);
  std::string bytes = read("abba.db");
  write("abba.db", bytes.substr(0, bytes.size() / 2));
  expect_refused_and_untouched("malformed");
  write("abba.db", bytes.replace(bytes.size() - 8192, 4096, 4096, 'x'));
  expect_refused_and_untouched("cannot use database");
  write("abba.db", "These are notes, and no database. They are long enough to hold a header.");
  expect_refused_and_untouched("not a database");
}

TEST_F(Survival, ANewerOrForeignDatabaseIsLeftUntouched) {
  const auto make = [&](const std::string& pragma) {
    std::filesystem::remove(folder_ / "abba.db");
    results::Database(folder_ / "abba.db", results::Database::Access::kWrite).query(pragma);
  };
  make("PRAGMA user_version = 999");
  expect_refused_and_untouched("newer abba");
  expect_refusal("runs", "newer abba");
  make("PRAGMA application_id = 0");
  expect_refused_and_untouched("another program");
}

}  // namespace
}  // namespace abba::simulation
