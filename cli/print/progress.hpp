#pragma once

// Standard error: a live bar on a terminal, and now and then a plain line in a log. Any thread may
// call these.

#include <string>

namespace abba::cli {

// `done` is the share of the job's time that has passed. An empty text takes the bar away.
void show_progress(const std::string& doing, double done);
// Takes the bar away until the next report, so that standard output can use its line.
void hide_progress();
// A line that stays, above the bar.
void write_above_progress(const std::string& line);

}  // namespace abba::cli
