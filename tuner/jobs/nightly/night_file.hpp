#pragma once

// nightly.json (docs/nightly.md).

#include "results/json.hpp"
#include "results/store/records.hpp"
#include "tuner/git/git.hpp"
#include "tuner/measure/sampling_rules.hpp"

namespace abba::tuner {

// Slurm's default MaxArraySize allows task numbers up to this.
inline constexpr size_t kMostNightCells = 1000;

// Where a worker comes from: a git ref or a shell command.
struct Origin {
  std::string ref, worker;
  std::string plan;  // For an older side: a name or a file, if the user gave one.

  const std::string& name() const { return ref.empty() ? worker : ref; }
};

struct NightRules {
  std::string baseline = "default";
  results::BitsPolicy bits = results::BitsPolicy::kKeep;
  double threshold = 0.005;  // For regressions.
  double timeout = 30, setup_timeout = 600;
  uint64_t seed = 0;
  int64_t warm_up = 0, min_replicates = 0;  // 0 leaves it to abba.
  Words figures;                            // Of a plain command. Empty for all that it gives.

  SamplingRules sampling() const {
    const auto given = [](int64_t count) {
      return count > 0 ? std::optional(count) : std::nullopt;
    };
    return {given(warm_up), given(min_replicates)};
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NightRules, baseline, bits, threshold, timeout, setup_timeout,
                                   seed, warm_up, min_replicates, figures)

struct DeviceChoice {
  bool cpu = false;
  std::set<size_t> gpus;  // As in cuda:N. Empty for all of them.

  // Takes "gpus", "cpu" or "cuda:N", and returns false for anything else, or for a mixture.
  bool add(const std::string& word);
};

struct SlurmOptions {
  std::filesystem::path folder;  // On a file system that the nodes share.
  Words options;                 // For sbatch.
  int64_t at_once = 0;           // 0: as many as Slurm likes.
  int64_t attempts = 3;
};

// Every path in it is absolute, but for those of models, which name a cell from night to night.
struct NightFile {
  std::string name;
  std::filesystem::path folder;  // The file's own.
  Origin tonight;                // With neither ref nor worker, the built-in one.
  std::optional<Origin> last_night, reference;
  std::filesystem::path repository, cache;
  std::filesystem::path report;  // Empty for the default folder.
  std::vector<sdk::Cell> cells;
  double budget = 0;
  DeviceChoice devices;
  NightRules rules;
  SlurmOptions slurm;
  results::Json as_typed;
  bool bisect = false;
  Words kernels;  // For the built-in worker.
};

// Refusals are std::invalid_argument, and name the file, the line and the key.
NightFile read_night_file(const std::filesystem::path& path);

// `name` in full if it is the path of something in `folder`, and else as it is.
std::string path_or_name(const std::filesystem::path& folder, const std::string& name);

}  // namespace abba::tuner
