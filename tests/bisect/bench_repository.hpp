#pragma once

#include <fmt/format.h>

#include "tests/lab/support.hpp"
#include "tuner/git/git.hpp"

namespace abba::simulation {

// A repository without a worker. Its benchmark prints the times that were built into it, as Google
// Benchmark would, with a little scatter from a count of its runs.
class BenchRepository : public CommandTest {
 protected:
  BenchRepository() {
    git({"init", "--quiet", "--initial-branch=main"});
    write("bench", R"sh(n=0; [ -f count ] && read -r n <count; echo $((n + 1)) >count
printf '{"context": {}, "bits": "%s", "benchmarks": [' "$(cat bits)"
while read -r name time; do
  printf '%s{"name": "%s", "run_type": "iteration", "iterations": 1, "time_unit": "us",' "$comma" "$name"
  printf ' "cpu_time": 1, "real_time": %s.%03d}' $((time * ${1:-1})) $((n * n % 97))
  comma=,
done <built
echo ']}'
)sh");
    write("bits", "1");
    base_ = commit("base");
  }

  std::string git(tuner::Words arguments) {
    arguments.insert(arguments.begin(),
                     {"-c", "user.name=test", "-c", "user.email=test@example.org", "-c",
                      "commit.gpgsign=false"});
    return tuner::Git(folder_)(arguments);
  }

  // Commits `times_` and `project_`, and returns the commit. Without times, the build fails.
  std::string commit(const std::string& subject) {
    std::string lines;
    for (const auto& [name, time] : times_) lines += fmt::format("{} {}\n", name, time);
    write("times", lines);
    write("abba.json", project_.dump());
    git({"add", "bench", "bits", "times", "abba.json"});
    git({"commit", "--quiet", "--allow-empty", "--message", subject});
    return git({"rev-parse", "HEAD"});
  }

  Json run(int status, const std::string& arguments) {
    const Outcome outcome = abba(arguments + " --json");
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return outcome.json();
  }

  Json night(int status, const Json& keys = Json::object()) {
    Json file = {{"ref", "HEAD"},
                 {"budget", "1h"},
                 {"devices", "cpu"},
                 {"cache", "cache"},
                 {"min_replicates", 4}};
    file.update(keys);
    write("nightly.json", file.dump());
    return run(status, "nightly nightly.json");
  }

  static constexpr const char* kQuickly = " --cache cache --min-replicates 4";

  std::map<std::string, int> times_ = {{"copy", 1000}, {"sum", 2000}};
  Json project_ = {{"build", "test -s times && cp times built"}, {"command", "sh bench"}};
  std::string base_;
};

}  // namespace abba::simulation
