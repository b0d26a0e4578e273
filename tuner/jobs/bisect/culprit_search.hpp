#pragma once

// Which commits of a line made it worse (docs/bisect.md). Commits are numbered from 0, the good
// one. This knows nothing of git, builds or the database.

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace abba::tuner {

// A later commit against an earlier one. Losses are logs of time ratios.
struct Loss {
  enum class Verdict { kWorse, kNoWorse, kUndecided };

  Verdict verdict = Verdict::kUndecided;
  double estimate = 0, most = 0;             // `most` is the upper end of its interval.
  double deviation = 0, standard_error = 0;  // Of one replicate, and of the estimate.
};

// Whether these log speedups over the good side tell "as good" from "as bad as `whole`".
bool tells_good_from_bad(std::span<const double> log_speedups, const Loss& whole);
bool is_nearer_to_bad(double loss, const Loss& whole);
// Whether `whole` has more beyond `part` than the threshold, and than noise would explain.
bool leaves_much(const Loss& part, const Loss& whole, double threshold);

// Each returns nothing if a commit cannot be built or measured.
struct CommitProbes {
  // Whether `commit` is as bad, where `good` is the start of a range that loses `whole`.
  std::function<std::optional<bool>(size_t good, size_t commit, const Loss& whole)> is_bad;
  // On fresh samples, and to the standard of `abba compare`.
  std::function<std::optional<Loss>(size_t earlier, size_t later)> compare;
};

// `later` is worse than `earlier`, and the commits between them, if any, were skipped.
struct Suspects {
  size_t earlier = 0, later = 0;
  Loss loss;
};

struct Culprits {
  std::vector<Suspects> confirmed;  // Oldest first.
  std::vector<Suspects> likely;     // Their own comparison was undecided.
  bool spread = false;              // Some of the loss belongs to no one commit.
};

// `whole` is the loss of commit `last` against commit 0, and its verdict is kWorse.
Culprits find_culprits(const CommitProbes& probes, size_t last, const Loss& whole,
                       double threshold);

}  // namespace abba::tuner
