#pragma once

// The database holds every figure of a command as a cost, in place of seconds. The environment of
// its cell says how to turn that back into what the harness printed.

#include "results/store/records.hpp"

namespace abba::results {

// The unit of a time in seconds, where the harness has no one unit for its times. A bare number in
// "s" is only a number.
inline constexpr const char* kTimeUnit = "time";

struct StatedFigure {
  double value = 0;
  std::string unit, better;

  ABBA_FIELDS(value, unit, better)
};

// A time, in the unit of the harness that `environment` describes.
StatedFigure stated_time(double seconds, const sdk::Environment& environment);
// Nothing for a worker, whose seconds are seconds.
std::optional<StatedFigure> stated_figure(std::optional<double> seconds,
                                          const sdk::Environment& environment);

// Which of "batch" and "context" a command takes, or "neither". Empty for a worker.
std::string command_takes(const sdk::Environment& environment);
// Whether the cell's batch or context means anything, given that answer.
inline bool has_axis(const std::string& command_takes, std::string_view axis) {
  return command_takes.empty() || command_takes.find(axis) != std::string::npos;
}

}  // namespace abba::results
