#pragma once

// From a comparison's replicates to its verdict on total time (docs/method.md). Pure functions.

#include "results/store/comparison_records.hpp"
#include "tuner/measure/replicate_digest.hpp"

namespace abba::tuner {

struct Judgement {
  // One for each replicate: its typical log speedup, with the corrections that the flags name.
  std::vector<double> log_speedups;
  Speedup speedup;
  Status verdict = Status::kInconclusive;

  // Log speedups: of the typical run, of total time, and of runs that follow their own side.
  double typical = 0, total = 0, after_own_side = 0;
  bool by_total = false, by_own_side = false;
  double tick = 0;  // As a share of a run, if the interval was widened by it.
  // The verdict is inconclusive only for that widening, so more replicates cannot settle it.
  bool limited_by_timer = false;
};

// The typical run decides, unless total time or the runs that follow their own side tell another
// story. `faster` and `slower` must hold with the error shared among `comparisons`.
Judgement judge(std::span<const ReplicateDigest> replicates, double threshold,
                int64_t comparisons = 1);

// What was awkward about the times, in words.
std::vector<results::Note> notes_on(const Judgement& judgement, double threshold);

}  // namespace abba::tuner
