#pragma once

// A night's bisections. Each is a run with a tag, from which the night's finding is derived.

#include "tuner/jobs/nightly/task.hpp"

namespace abba::tuner {

// Of the budget of a night that bisects, what the tunes and comparisons may take.
inline constexpr double kShareBeforeBisecting = 0.7;

// For each regression and change of bits that the night `run` has found, adds a finding that names
// the commit, or says why none is named. With `processors`, it first bisects here, until `end`.
void name_culprits(const Host& host, results::Database& database, int64_t run,
                   const NightFile& file, const std::vector<Processor>& processors, double end);

// On a node: bisects what the comparisons of one task have found.
void bisect_task(const Host& host, results::Database& database, const Task& task,
                 const BuildOptions& options, const Processor& processor, double end);

}  // namespace abba::tuner
