#include "results/store/stated_figure.hpp"

#include "base/config_file.hpp"

namespace abba::results {
namespace {

std::string entry_in(const sdk::Environment& environment, const char* key) {
  const auto found = environment.find(key);
  return found == environment.end() ? "" : found->second;
}

}  // namespace

StatedFigure stated_time(double seconds, const sdk::Environment& environment) {
  static const std::map<std::string, double> kInASecond = {{"ns", 1e9}, {"us", 1e6}, {"ms", 1e3}};
  const auto unit = kInASecond.find(entry_in(environment, "time_unit"));
  if (unit == kInASecond.end()) return {seconds, kTimeUnit, "lower"};
  return {seconds * unit->second, unit->first, "lower"};
}

std::optional<StatedFigure> stated_figure(std::optional<double> seconds,
                                          const sdk::Environment& environment) {
  if (!seconds || command_takes(environment).empty()) return std::nullopt;
  const std::string better = entry_in(environment, "better"), unit = entry_in(environment, "unit");
  const std::optional<double> work = base::parse_number(entry_in(environment, "work"));
  if (better == "lower") return StatedFigure{*seconds, unit, better};
  if (better.empty() && !work) return stated_time(*seconds, environment);
  return StatedFigure{work.value_or(1) / *seconds, unit, "higher"};
}

std::string command_takes(const sdk::Environment& environment) {
  if (!environment.contains("figure_from")) return "";
  return environment.contains("takes") ? environment.at("takes") : "neither";
}

}  // namespace abba::results
