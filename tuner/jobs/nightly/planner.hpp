#pragma once

#include "tuner/git/build_refs.hpp"
#include "tuner/jobs/nightly/task.hpp"

namespace abba::tuner {

BuildOptions build_options_for(const NightFile& file, const std::filesystem::path& database);

// Turns a night's cells into tasks, and builds what they run, each commit once. The builds stay
// reserved while this lives.
class Planner {
 public:
  // Throws if tonight's worker cannot be built.
  Planner(Host& host, const NightFile& file, std::string built_in_worker,
          const std::filesystem::path& database);

  const Engine& tonight() const { return tonight_; }
  Task task_for(results::NightLog& log, const results::NightCell& cell);

 private:
  Engine engine_of(const Origin& origin);
  Engine build(const std::string& ref);
  Rival rival_from(results::Against against, const Origin& origin);
  Rival last_night(results::NightLog& log, const results::NightCell& cell);
  Rival reference(results::NightLog& log, const results::NightCell& cell, const Origin& origin);

  Host& host_;
  const NightFile& file_;
  std::string built_in_worker_;
  BuildOptions options_;
  std::vector<BuiltRef> built_;
  std::map<std::string, Rival> rivals_;  // By ref, so that a failed build is not tried again.
  Engine tonight_;
};

}  // namespace abba::tuner
