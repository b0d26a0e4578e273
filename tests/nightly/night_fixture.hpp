#pragma once

#include <fmt/format.h>

#include "tests/lab/support.hpp"
#include "tuner/git/git.hpp"

namespace abba::simulation {

// Nights of the real program on abba-simulator, whose timings do not depend on the machine's load.
class NightTest : public CommandTest {
 protected:
  // A run of 10 ms by default, and of 9 ms once tuned, times `slowdown`.
  static Engine engine(double slowdown = 1) {
    Engine engine{
        .sites = {{"gemv", {{"full", 10 * kMs * slowdown}, {"pipelined", 9 * kMs * slowdown}}}}};
    engine.machine.noise = engine.machine.instance_bias = 0.0001;
    return engine;
  }

  std::string simulator(const Engine& engine, const std::string& name = "engine.json") {
    write(name, Json(engine).dump());
    return fmt::format("'{}' {}", test_program("abba-simulator"), name);
  }

  // Makes the scratch folder a repository whose worker is `engine`, and returns the commit.
  std::string commit(const Engine& engine, const std::string& build = "true") {
    write("abba.json", Json({{"build", build}, {"worker", simulator(engine)}}).dump());
    const tuner::Git git(folder_);
    git({"init", "--quiet"});
    git({"add", "abba.json", "engine.json"});
    git({"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false",
         "commit", "--quiet", "--allow-empty", "--message=Change the engine"});
    return git({"rev-parse", "HEAD"});
  }

  void write_night(const Json& keys) {
    Json file = {
        {"matrix", Json::object()}, {"budget", "1h"}, {"devices", "cpu"}, {"cache", "cache"}};
    file.update(keys);
    write("nightly.json", file.dump());
  }

  Json night(int status, const std::string& options = "", const std::string& shell_prefix = "") {
    const Outcome outcome =
        Abba(folder_, "nightly nightly.json --json " + options, shell_prefix).finish();
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return outcome.json();
  }

  // Such as "regression against reference".
  static std::vector<std::string> findings_of(const Json& night) {
    std::vector<std::string> findings;
    for (const Json& finding : night["findings"]) {
      findings.push_back(fmt::format("{} against {}", finding["kind"].get<std::string>(),
                                     finding["against"].get<std::string>()));
    }
    return findings;
  }
};

}  // namespace abba::simulation
