#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results/json.hpp"
#include "results/store/fields.hpp"

namespace abba::results {

using Metrics = std::map<std::string, double>;

// What another program measured of one benchmark or configuration.
struct Figure {
  std::string name;
  Json parameters;                // An object, or null.
  std::optional<double> seconds;  // That program's own summary of its samples.
  std::vector<double> samples;
  Metrics metrics;
  std::string failure;
  std::string measured;     // When, as that program wrote it.
  std::string unit;         // Of a command's bare number, which stands in `seconds`.
  std::string shared_name;  // If `name` had to be numbered to tell it from a namesake.

  const std::string& given_name() const { return shared_name.empty() ? name : shared_name; }
};

struct FigureSet {
  std::string model;  // Empty where the program does not say.
  std::map<std::string, std::string> environment;
  std::vector<Figure> figures;       // With distinct names.
  std::vector<std::string> notices;  // What the user should know of how they were read.
  bool breaks_off = false;           // The output ends within a document, after these figures.
};

// A row of `abba bench`.
struct Benchmark {
  std::string name, aggregate;
  std::optional<int64_t> iterations;
  std::optional<double> seconds, cpu_seconds;
  Metrics counters;
  std::string label, error;

  ABBA_FIELDS(name, aggregate, iterations, seconds, cpu_seconds, counters, label, error)
};

}  // namespace abba::results
