#pragma once

// A command, and the parameters to tune it over (docs/tuning-commands.md).

#include "tuner/space/constraint.hpp"
#include "tuner/space/output_source.hpp"
#include "tuner/space/template.hpp"
#include "tuner/space/tolerance.hpp"

namespace abba::tuner {

inline constexpr size_t kMostParameters = 64, kMostValues = 10'000;
inline constexpr double kMostWeight = 1e9;

enum class Better { kUnsaid, kHigher, kLower };

// As it is made, it has no parameters, and so one combination.
struct Space {
  std::string name;
  std::string device;            // Empty: what the output names, or else the host's name.
  std::filesystem::path folder;  // Where its commands run; empty for the current one.

  std::vector<Parameter> parameters;
  std::vector<Combination> combinations{1};
  size_t default_combination = 0;
  bool names_default = false;

  CommandLine command, build;
  std::map<std::string, Template> environment;
  std::vector<std::string> sources;
  std::vector<std::string> takes;  // Which of {batch} and {context} it has.

  Source figure_from;
  Better better = Better::kUnsaid;
  std::optional<Source> bits_from;
  std::optional<Tolerance> tolerance;
  // If there are weights, a tune chooses one setting for those figures together.
  std::map<std::string, double> weights;
  std::vector<std::string> limits;  // As --limit takes them.

  // As in "flash=1,threads=2": sorted, so that tables outlast a reordering of the file.
  std::string name_of(const Combination& combination) const;
  Values values_of(const Combination& combination) const;
};

// Refuses with std::invalid_argument, and touches no file.
Space parse_space(const base::ConfigValue& file);
// The name is by default the file's, and the folder is the one that holds it.
Space read_space(const std::filesystem::path& path);

// Why `better` does not suit the source, to follow its name; empty if it does.
std::string objection_to(Better better, const Source& figure_from);

}  // namespace abba::tuner
