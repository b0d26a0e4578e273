#include "tuner/jobs/bisect/culprit_search.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "tuner/measure/statistics.hpp"

namespace abba::tuner {
namespace {

// A step ends at these odds, or at this many replicates. A wrong one costs only time, since the
// commit that it leads to fails its confirmation.
constexpr double kOddsForAStep = 1000;
constexpr int64_t kLeastInAStep = 2, kMostInAStep = 30;
// How often a range is searched again after its suspect was cleared. A gradual loss clears them
// all.
constexpr int kRetries = 1;

bool is_worse(const std::optional<Loss>& loss) {
  return loss && loss->verdict == Loss::Verdict::kWorse;
}

class CulpritSearch {
 public:
  CulpritSearch(const CommitProbes& probes, double threshold)
      : probes_(probes), threshold_(threshold) {}

  void explain(const Suspects& range, int retries) {
    const auto [earlier, later] = narrow(range);
    const bool is_whole = earlier == range.earlier && later == range.later;
    const std::optional<Loss> own = is_whole ? range.loss : probes_.compare(earlier, later);
    const Suspects suspects{earlier, later, own.value_or(Loss{.most = HUGE_VAL})};
    const bool confirmed = is_worse(own);
    if (confirmed) found_.confirmed.push_back(suspects);
    if (confirmed && !leaves_much(suspects.loss, range.loss, threshold_)) return;

    std::vector<Suspects> rest;
    for (const auto& [from, to] : {std::pair(range.earlier, earlier), {later, range.later}}) {
      const std::optional<Loss> loss = from == to ? std::nullopt : probes_.compare(from, to);
      if (loss && is_worse(loss)) rest.push_back({from, to, *loss});
    }
    if (confirmed || (retries > 0 && !rest.empty())) {
      for (const Suspects& part : rest) explain(part, confirmed ? retries : retries - 1);
    } else if (rest.empty() && suspects.loss.most >= range.loss.estimate) {
      found_.likely.push_back(suspects);
    } else {
      found_.spread = true;
    }
  }

  Culprits result() {
    std::ranges::sort(found_.confirmed, {}, &Suspects::later);
    return found_;
  }

 private:
  // The last commit that is as good, and the first that is as bad.
  std::pair<size_t, size_t> narrow(const Suspects& range) {
    size_t good = range.earlier, bad = range.later;
    size_t skips_in_a_row = 0;
    while (true) {
      std::vector<size_t> open;
      for (size_t commit = good + 1; commit < bad; ++commit) {
        if (!skipped_.contains(commit)) open.push_back(commit);
      }
      if (open.empty()) return {good, bad};
      // Commits that do not build come in runs, so each skip moves further from the middle.
      const size_t commit =
          open[((open.size() - 1) / 2 + skips_in_a_row * skips_in_a_row) % open.size()];
      if (const std::optional<bool> is_bad = probes_.is_bad(range.earlier, commit, range.loss)) {
        (*is_bad ? bad : good) = commit;
        skips_in_a_row = 0;
      } else {
        skipped_.insert(commit);
        ++skips_in_a_row;
      }
    }
  }

  const CommitProbes& probes_;
  double threshold_;
  std::set<size_t> skipped_;
  Culprits found_;
};

}  // namespace

// Wald's sequential test between normal means of 0 and the whole loss.
bool tells_good_from_bad(std::span<const double> log_speedups, const Loss& whole) {
  const auto [count, mean, own_deviation] = summarize(log_speedups);
  if (count < kLeastInAStep) return false;
  const double deviation = std::max(own_deviation, whole.deviation);
  const double evidence =
      static_cast<double>(count) * whole.estimate * std::abs(-mean - whole.estimate / 2);
  return count >= kMostInAStep || evidence >= std::log(kOddsForAStep) * deviation * deviation;
}

bool is_nearer_to_bad(double loss, const Loss& whole) { return loss > whole.estimate / 2; }

bool leaves_much(const Loss& part, const Loss& whole, double threshold) {
  const double noise = 2 * std::hypot(part.standard_error, whole.standard_error);
  return whole.estimate - part.estimate > std::max(threshold, noise);
}

Culprits find_culprits(const CommitProbes& probes, size_t last, const Loss& whole,
                       double threshold) {
  CulpritSearch search(probes, threshold);
  search.explain({0, last, whole}, kRetries);
  return search.result();
}

}  // namespace abba::tuner
