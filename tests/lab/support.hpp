#pragma once

#include <gmock/gmock.h>

#include <filesystem>

#include "base/child_process.hpp"
#include "base/scratch_folder.hpp"
#include "results/reports/run_report.hpp"
#include "tests/lab/simulated_worker.hpp"
#include "tuner/jobs/tune.hpp"

namespace abba::simulation {

using results::Json;
using testing::HasSubstr;

inline constexpr double kMs = 1e-3;

// A simulated engine and a database in memory.
struct Lab {
  explicit Lab(Engine engine) : world(std::move(engine)) {}

  // Returns the run's report.
  Json tune(tuner::TuneRequest request = {});
  int64_t count(const std::string& table_and_condition);

  World world;
  results::Database database{":memory:", results::Database::Access::kWrite};
};

// Two sites of a 10 ms run, with a reordering, a slower variant and one clear winner.
Engine small_engine();

Json trial(const Json& report, const std::string& site, const std::string& variant);

// A path from the folder of this test program, so that a moved bundle works too.
std::string test_program(const std::string& name);

struct Outcome {
  int status = -1;
  std::string out, err;

  Json json() const { return Json::parse(out); }
};

// A running `abba`.
class Abba {
 public:
  Abba(const std::filesystem::path& folder, const std::string& shell_arguments,
       const std::string& shell_prefix = "");

  void signal(int number) const;
  // Reads its output until `done`, or until it ends. Returns whether it was done.
  bool wait_until(const std::function<bool()>& done);
  bool wait_for_error_text(const std::string& text);
  Outcome finish();

 private:
  Outcome outcome_;
  base::ChildProcess process_;
  pid_t pid_ = 0;
};

// Runs the real programs in a scratch folder.
class CommandTest : public testing::Test {
 protected:
  Outcome abba(const std::string& shell_arguments) {
    return Abba(folder_, shell_arguments).finish();
  }
  // Expects one line on standard error that holds `cause`.
  void expect_refusal(const std::string& shell_arguments, const std::string& cause, int status = 2);
  // The quoted command of a simulator program for `engine`.
  std::string worker(const Engine& engine, const std::string& name = "engine.json");
  void write(const std::string& name, const std::string& content);
  std::string read(const std::string& name);
  Json query(const std::string& sql);

  base::ScratchFolder scratch_{"abba-test"};
  const std::filesystem::path& folder_ = scratch_.path();
};

}  // namespace abba::simulation
