#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results/json.hpp"

namespace abba::results {

// What another program measured of one benchmark or configuration.
struct Figure {
  std::string name;
  Json parameters;                // An object, or null.
  std::optional<double> seconds;  // That program's own summary of its samples.
  std::vector<double> samples;
  std::map<std::string, double> metrics;
  std::string failure;
  std::string measured;  // When, as that program wrote it.
};

struct FigureSet {
  std::string model;  // Empty where the program does not say.
  std::map<std::string, std::string> environment;
  std::vector<Figure> figures;  // With distinct names.
};

}  // namespace abba::results
