#pragma once

// Searches that another tuner recorded: Kernel Tuner caches and T4 results (docs/search.md).

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "results/json.hpp"

namespace abba::results {

inline constexpr size_t kMostRecordingBytes = size_t{1} << 30;  // Once unpacked.
inline constexpr size_t kMostRecordedParameters = 256;
inline constexpr std::string_view kNoTime = "no time was recorded";  // As a failure.

// Where a tuner's own time went. As a metric, each is in seconds.
struct Overhead {
  std::string_view metric, in_cache, in_t4;
};
inline constexpr std::array<Overhead, 5> kOverheads{
    {{"compile_seconds", "compile_time", "compilation_time"},
     {"framework_seconds", "framework_time", "framework"},
     {"search_seconds", "strategy_time", "search_algorithm"},
     {"validation_seconds", "verification_time", "validation"},
     {"benchmark_seconds", "benchmark_time", "benchmark"}}};

struct Recording {
  struct Configuration {
    std::string name;             // Its key in a cache: the values, joined by commas.
    std::vector<Json> values;     // One for each parameter.
    std::vector<double> seconds;  // Every sample. Empty if, and only if, it failed.
    std::string failure;
    std::optional<double> time;                           // The file's own summary of the samples.
    std::vector<std::pair<std::string, double>> metrics;  // Its other numbers.
    std::string timestamp;
  };

  bool is_t4 = false;
  std::string kernel, device, problem_size;  // Empty where the file does not say.
  std::string objective;                     // What was searched for, if that is not the time.
  std::vector<std::string> notices;          // What the user should know of its numbers.
  std::string checksum;                      // Of the unpacked text.
  bool interrupted = false;                  // The file breaks off, after these configurations.
  std::vector<std::string> parameters;
  std::vector<Configuration> configurations;  // In the file's order, with distinct names.
};

// Both refuse with std::invalid_argument. The file may be gzipped.
Recording parse_recording(std::string text);
Recording read_recording(const std::filesystem::path& path);

}  // namespace abba::results
