#include <zlib.h>

#include <cmath>

#include "tests/lab/support.hpp"
#include "tests/search/recordings.hpp"
#include "tuner/workers/replay_worker.hpp"

namespace abba::recordings {
namespace {

using simulation::HasSubstr;
using simulation::Json;

// A bowl whose lowest point is "11,5". The first configuration is among those that fail.
std::vector<Entry> bowl(int side) {
  std::vector<Entry> entries;
  for (int x = 0; x < side; ++x) {
    for (int y = 0; y < side; ++y) {
      Entry& entry = entries.emplace_back(Entry{{{"x", x}, {"y", y}}});
      const double time = 10 + std::hypot(x - 11, y - 5);
      if ((x + y) % 7 != 0) entry.milliseconds = {time, time * 1.001, time * 0.999};
    }
  }
  return entries;
}

class Replay : public simulation::CommandTest {
 protected:
  Json tune(const std::string& arguments) {
    const simulation::Outcome outcome = abba("tune --json " + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.json();
  }
  void write_gzipped(const std::string& name, const std::string& content) {
    gzFile file = gzopen((folder_ / name).c_str(), "wb");
    gzputs(file, content.c_str());
    gzclose(file);
  }
};

std::unique_ptr<sdk::Worker> worker_for(const std::vector<Entry>& entries) {
  return tuner::replay_source(results::parse_recording(as_cache(entries).dump()), "file").start();
}

TEST(ReplayWorker, GivesTheSamplesOneAtATimeAcrossInstances) {
  const auto worker = worker_for({{{{"x", 1}}, {1000, 2000, 3000}}});
  for (const double wanted : {1, 2, 3, 1}) {
    EXPECT_EQ(worker->run(worker->prepare({}, {}).handle).seconds, wanted);
  }
}

TEST(ReplayWorker, DescribesAFailedVariantLikeAnyOther) {
  const auto worker = worker_for({{{{"x", 1}}, {5}}, {{{"x", 2}}, {}}, {{{"x", 3}}, {4}}});
  const Json variants = worker->describe({}).sites.at(0).variants;
  ASSERT_EQ(variants.size(), 3);
  for (int x = 1; x <= 3; ++x) {
    EXPECT_EQ(variants[x - 1], Json({{"name", std::to_string(x)},
                                     {"parameters", {{"x", x}}},
                                     {"skipped_by_default", false},
                                     {"fingerprint", variants[0]["fingerprint"]}}));
  }
  EXPECT_THROW(worker->prepare({}, {{"kernel", "2"}}), sdk::Failure);
}

TEST_F(Replay, FindsTheBestWithinItsLimitInEitherFormat) {
  write("cache.json", as_cache(bowl(30)).dump());
  write_gzipped("t4.json.gz", as_t4(bowl(30)).dump());
  for (const std::string file : {"cache.json", "t4.json.gz"}) {
    const Json report = tune("--max-variants 60 --replay " + file);
    EXPECT_EQ(report["plan"]["kernel"], "11,5");
    EXPECT_EQ(report["trials"].size(), 61);
    EXPECT_EQ(report["ending"], "max-variants");
    EXPECT_EQ(report["untried"], 900 - 61);
    EXPECT_EQ(report["bits_policy"], "ignore");
    EXPECT_TRUE(report["bit_exact"].is_null());
    EXPECT_NEAR(report["speedup"]["estimate"], 1 + std::hypot(11, 4) / 10, 0.01);
  }
}

TEST_F(Replay, WhatWasNotRunDoesNotSwayTheSearch) {
  std::vector<Entry> entries = bowl(30);
  write("space.json", as_cache(entries).dump());
  const Json first = tune("--replay space.json --max-variants 40");
  std::set<std::string> tried{"0,0"};  // Its failure makes "0,1" the default.
  for (const Json& trial : first["trials"]) tried.insert(trial["variant"].get<std::string>());
  for (Entry& entry : entries) {
    if (!tried.contains(key_of(entry))) entry.milliseconds = {0.1};
  }
  write("space.json", as_cache(entries).dump());
  const Json second = tune("--replay space.json --max-variants 40");
  EXPECT_EQ(second["plan"], first["plan"]);
  for (const Json& trial : second["trials"]) EXPECT_TRUE(tried.contains(trial["variant"]));
}

TEST_F(Replay, WithoutALimitTriesEverythingInAnInterruptedCache) {
  const std::string text = as_cache(bowl(7)).dump();
  write("cache.json", text.substr(0, text.size() - 2) + ",");
  const simulation::Outcome outcome = abba("tune --json --replay cache.json");
  EXPECT_THAT(outcome.err, HasSubstr("breaks off after 49 configurations"));
  const Json report = outcome.json();
  EXPECT_EQ(report["plan"]["kernel"], "6,5");
  EXPECT_EQ(report["ending"], "converged");
  EXPECT_EQ(report["trials"].size(), 49);
  EXPECT_EQ(simulation::trial(report, "kernel", "3,4")["status"], "failed");
}

TEST_F(Replay, RefusesInOneLine) {
  write("failed.json", as_cache(bowl(1)).dump());
  write_gzipped("whole.gz", as_cache(bowl(9)).dump());
  write("cut.gz", read("whole.gz").substr(0, 500));
  expect_refusal("tune --replay absent.json", "absent.json: No such file");
  expect_refusal("tune --replay .", "Is a directory");
  expect_refusal("tune --replay cut.gz", "cut short");
  expect_refusal("tune --replay failed.json", "every configuration failed");
  expect_refusal("tune --replay whole.gz --bits keep", "a recording has no bits");
  expect_refusal("tune --replay whole.gz --worker true", "--worker");
  expect_refusal("tune --replay whole.gz --model bonsai-mini", "--model");
}

}  // namespace
}  // namespace abba::recordings
