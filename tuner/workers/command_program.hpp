#pragma once

// What all the workers of a space share: how to run a setting, and how to read what it gives.

#include <unordered_map>

#include "tuner/workers/command_builds.hpp"
#include "tuner/workers/command_worker.hpp"
#include "tuner/workers/kept_runs.hpp"

namespace abba::tuner {

// A command with its values filled in.
struct CommandSetting {
  std::string variant;
  sdk::Cell cell;
  Values values;
  Execution execution;
  std::filesystem::path bits_file;
};

class CommandProgram {
 public:
  CommandProgram(Host& its_host, Space its_space, CommandOptions its_options);
  CommandProgram(const CommandProgram&) = delete;
  CommandProgram& operator=(const CommandProgram&) = delete;

  // Runs the default once, to learn the format and the figures. If the space names none, the first
  // combination that runs becomes the default.
  void discover(const sdk::Cell& cell);

  std::string variant_in(const sdk::Plan& plan) const;
  // Builds it, if need be.
  CommandSetting setting(const std::string& variant, const sdk::Cell& cell);
  // As it would be typed in the current folder.
  std::string command_line(const CommandSetting& setting) const;

  // Starts the process. Its faults are in the result.
  CommandRun run(const CommandSetting& setting, bool with_bits);
  // The mean of its processes so far, or else of all.
  double seconds_of_a_run(const std::string& variant) const;
  int64_t starts() const { return all_.starts; }

  Host& host;
  Space space;
  CommandOptions options;
  Builds builds;
  results::FigureSet first_run;
  KeptRuns kept;

 private:
  struct Spent {
    int64_t starts = 0;
    double seconds = 0;
  };

  void discover_with(const CommandSetting& setting);
  CommandOutput start(const CommandSetting& setting);
  results::FigureSet figures_in(const CommandOutput& output) const;
  Numbers numbers_in(const CommandSetting& setting, const CommandOutput& output) const;
  const Numbers& reference_for(const CommandSetting& setting, const Numbers& own);
  sdk::Verification verification_of(const CommandSetting& setting, const CommandOutput& output);
  void add_bits(const CommandSetting& setting, const CommandOutput& output,
                std::filesystem::file_time_type written_before, CommandRun& run);

  std::unordered_map<std::string, const Combination*> combinations_;
  std::map<std::pair<int64_t, int64_t>, Numbers> references_;  // By batch and context.
  std::map<std::string, Spent> spent_;
  Spent all_;
};

}  // namespace abba::tuner
