// What --details adds to the outcome of a tune.

#include <fmt/format.h>

#include <algorithm>

#include "cli/print/comparison.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

using results::Status;
using results::TrialRow;

// The recorded status and reason are about the incumbent of the trial's day.
std::pair<std::string, std::string> standing_of(const TrialRow& trial, const std::string& chosen) {
  if (trial.status == Status::kChangesBits && trial.same_bits_as_chosen == true) {
    return {"other-class", trial.reason + ", so other inputs could give other bits"};
  }
  const bool is_verdict = trial.status == Status::kFaster || trial.status == Status::kSlower ||
                          trial.status == Status::kSame || trial.status == Status::kInconclusive;
  if (is_verdict && trial.over_chosen && trial.against != chosen) {
    const Status status = trial.over_chosen->high < 1  ? Status::kSlower
                          : trial.over_chosen->low > 1 ? Status::kFaster
                                                       : Status::kInconclusive;
    const bool holds = status == trial.status || trial.status == Status::kFaster;
    return {text(status), holds && trial.reason != text(status) ? trial.reason : ""};
  }
  return {text(trial.status), trial.reason == text(trial.status) ? "" : trial.reason};
}

void add_site(std::vector<const TrialRow*> trials, std::vector<Row>& rows) {
  std::ranges::stable_sort(trials, std::greater(), [](const TrialRow* trial) {
    return std::pair(trial->status == Status::kChosen,
                     trial->over_chosen ? trial->over_chosen->estimate : 0);
  });
  for (const TrialRow* trial : trials) {
    const bool chosen = trial->status == Status::kChosen;
    std::string occupancy = percent(trial->achieved_occupancy);
    if (!trial->achieved_occupancy && trial->theoretical_occupancy) {
      occupancy = "at most " + percent(trial->theoretical_occupancy);
    }
    const auto [status, why] = standing_of(*trial, trials.front()->variant);
    if (trial == trials.front()) rows.push_back({trial->site + ':', "", "", "", ""});
    rows.push_back({(chosen ? "* " : "  ") + trial->variant,
                    chosen ? kUnknown : speedup(trial->over_chosen),
                    chosen ? kUnknown : same_or_other(trial->same_bits_as_chosen), occupancy,
                    why.empty() ? status : fmt::format("{}: {}", status, why)});
  }
}

void print_trials(const std::vector<TrialRow>& trials) {
  std::vector<Row> rows{{"variant", "speedup", "bits", "occupancy", "status"}};
  std::vector<const TrialRow*> of_site;
  for (const TrialRow& trial : trials) {
    if (!of_site.empty() && of_site[0]->site != trial.site)
      add_site(std::exchange(of_site, {}), rows);
    of_site.push_back(&trial);
  }
  add_site(of_site, rows);
  print_section("Variants, by the speedup of the whole run over the chosen one (*):", rows);
}

void print_class_winners(const results::TuneReport& tune) {
  std::vector<Row> rows{{"site", "class", "variant", "would give", "against"}};
  for (const results::ClassWinnerRow& winner : tune.class_winners) {
    const bool against_chosen = tune.plan && tune.plan->at(winner.site) == winner.against;
    rows.push_back({winner.site, winner.numerics, winner.variant, speedup(winner.speedup),
                    against_chosen ? kUnknown : text(winner.against)});
  }
  print_section("The best of each other numerics class:", rows);
}

}  // namespace

void print_details(const results::TuneReport& tune, const results::RunReport& run) {
  print_trials(tune.trials);
  print_missing_counters(tune.kernels, run);
  print_class_winners(tune);
  // The cost of several figures together has no unit to state a tail in.
  if (!tune.totals || tune.tuned_figures.size() > 1) return;
  print_line(totals_in_words(*tune.totals, run.subject.environment.value_or(sdk::Environment()),
                             "baseline", "plan"));
}

}  // namespace abba::cli
