// The search's outer loop, and what it takes to win a race.

#include "tuner/search/search.hpp"

#include <algorithm>
#include <cmath>

#include "tuner/search/bundles.hpp"

namespace abba::tuner {
namespace {

using results::Ending;

constexpr int kMostPasses = 6;
// A profile's shares vary a little, so this is past the 1% under which tunes must agree.
constexpr double kTinyShare = 0.015;
// The chance that any race of a tune chooses a challenger that is no faster. The confirmation that
// follows has its own, smaller, alpha.
constexpr double kFamilyAlpha = 0.05;

constexpr double kClearLead = 3;  // Standard errors.

int64_t challengers_in(const sdk::Description& description, const SearchRules& rules,
                       const Scoreboard& board) {
  int64_t challengers = 0;
  for (const auto& [site, share] : rules.sites) {
    challengers += board.count_searched(site_named(description, site)) - 1;
  }
  return std::min(challengers, rules.max_variants.value_or(challengers));
}

// Bonferroni's share for each race, counting every race that the search could hold.
double alpha_for(int64_t challengers) {
  return kFamilyAlpha / static_cast<double>(kMostPasses * (challengers + 1) + kMostBundles);
}

bool leads_clearly(const Summary& gain, const Race& rules) {
  return gain.mean > rules.bar + (gain.count > 1 ? kClearLead * gain.standard_error() : 0);
}

}  // namespace

Search::Search(Target& target, PlanChecker& checker, Scoreboard& board, SearchRules rules,
               Candidate start, Deadline deadline)
    : target_(target),
      checker_(checker),
      board_(board),
      rules_(std::move(rules)),
      incumbent_(std::move(start)),
      deadline_(deadline),
      challengers_(challengers_in(target.worker.description(), rules_, board)),
      alpha_(alpha_for(challengers_)) {}

Ending Search::run() {
  bool bundled = false;
  try_default_plan();
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const int64_t before = adoptions_;
    for (const auto& [site, share] : rules_.sites) {
      if (up_to_date_.contains(site)) continue;
      if (out_of_time()) return ending_;
      up_to_date_.insert(site);
      race_site(site_named(target_.worker.description(), site), share);
    }
    const bool settled = adoptions_ == before || pass == kMostPasses - 2;
    if (settled && !try_bundles(!std::exchange(bundled, true)) && adoptions_ == before) {
      return cut_short_ ? Ending::kBudget : ending_;
    }
  }
  return ending_ == Ending::kConverged ? Ending::kMaxPasses : ending_;
}

bool Search::out_of_time() {
  if (deadline_.passed()) ending_ = Ending::kBudget;
  return ending_ == Ending::kBudget;
}

// A first look takes about a third of a variant's time. How many passes follow is not known.
void Search::report_progress(const std::string& doing) {
  constexpr double kFirstPass = 0.8;
  const double passes = static_cast<double>(variants_tried_ + 2 * variants_raced_) /
                        static_cast<double>(3 * std::max<int64_t>(challengers_, 1));
  deadline_.host.progress(doing, passes <= 1 ? kFirstPass * passes : 1 - (1 - kFirstPass) / passes);
}

Race Search::race_for(const Plan& changes) const {
  double threshold = rules_.threshold;
  for (const auto& [site, variant] : changes) {
    const auto stored = rules_.stored.find(site);
    if (stored != rules_.stored.end() && stored->second == incumbent_.plan.at(site)) {
      threshold = 2 * rules_.threshold;
    }
  }
  return {.threshold = rules_.threshold, .bar = std::log1p(threshold), .alpha = alpha_};
}

bool Search::is_tiny(const std::string& site) const {
  return std::ranges::any_of(rules_.sites, [&](const auto& entry) {
    return entry.first == site && entry.second.value_or(1) < kTinyShare;
  });
}

bool Search::race(Comparison& comparison, const Race& rules, std::optional<Deadline> soft_deadline,
                  Side contender) {
  std::optional<Deadline> close_look;
  while (!comparison.fault()) {
    std::vector<double> gains(comparison.log_speedups().begin(), comparison.log_speedups().end());
    if (contender == Side::kA) std::ranges::transform(gains, gains.begin(), std::negate());
    const Standing standing = gains.empty() ? Standing::kOpen : standing_of(gains, rules);
    if (standing == Standing::kLost) return false;
    if (standing == Standing::kWon) {
      const Summary gain = summarize(gains);
      const bool outrun = gain.mean + kClearLead * gain.standard_error() <= rules.leader;
      if (!rules.may_be_chosen || outrun) return true;
      if (!close_look) {
        // Under a short budget, the other sites need the time more.
        const double now = deadline_.host.now();
        comparison.look_closely(
            close_look.emplace(Deadline{deadline_.host, now + (deadline_.at - now) / 4}));
      }
      const bool enough = close_look->passed() || !comparison.lacks_evidence();
      if (enough && !comparison.is_short_of_min_replicates()) return true;
    } else if (!gains.empty() && soft_deadline && soft_deadline->passed() &&
               !leads_clearly(summarize(gains), rules)) {
      cut_short_ = true;
      break;
    }
    if (out_of_time()) break;
    comparison.extend();
  }
  return false;
}

void Search::adopt(Candidate winner, const Comparison& comparison, const std::string& reason) {
  const Plan changes = difference(winner.plan, incumbent_.plan);
  const Speedup speedup = comparison.result().speedup;
  for (const auto& [site, variant] : changes) {
    const std::string& loser = incumbent_.plan.at(site);
    const auto entry = [&](Status status, const std::string& why, const std::string& against,
                           const Speedup& gain, const Candidate& own) {
      return Scoreboard::Entry{{status, why, against, comparison.id(), gain, own.bits(),
                                checker_.bit_exact(winner, incumbent_)}};
    };
    Scoreboard::Entries& entries = board_.site(site);
    if (changes.size() == 1 && comparison.plan_b() == winner.plan) {
      entries[loser] = entry(Status::kSlower, "displaced", variant, speedup.inverse(), incumbent_);
      entries[variant] = entry(Status::kChosen, reason, loser, speedup, winner);
    } else {
      // A bundle's gain says nothing of one site, so there the loser awaits a race of its own.
      entries[loser] = {{Status::kScreenedOut, "displaced by a bundle"}};
      entries[variant] = {{.status = Status::kChosen,
                           .reason = reason,
                           .comparison = comparison.id(),
                           .bits = winner.bits()}};
    }
    board_.save(site);
  }
  incumbent_ = std::move(winner);
  ++adoptions_;
  up_to_date_.clear();
}

}  // namespace abba::tuner
