// The end of a command's tune: the leader against the start, in pairs and on fresh runs.

#include <fmt/format.h>

#include "results/store/comparison_records.hpp"
#include "tuner/search/command_search.hpp"

namespace abba::tuner {
namespace {

constexpr int64_t kMostReplicatesOfACommand = 60;
constexpr size_t kRunsForAFigure = 3;

}  // namespace

bool CommandSearch::has_time_for_a_replicate(const Candidate& a, const Candidate& b) const {
  return fits(seconds_paired(a.plan.at(site_.name), b.plan.at(site_.name), 1));
}

// Stops as soon as the gain is proven, or is unlikely to be.
Comparison CommandSearch::race_to_confirm(const Candidate& start, const std::string& name,
                                          const Candidate& chosen) {
  Comparison comparison({target_, start.plan, name}, {target_, chosen.plan, "chosen"},
                        {results::Purpose::kConfirmation, rules_.threshold});
  comparison.look_closely(deadline_);
  const Race rules{.threshold = rules_.threshold, .most = kMostReplicatesOfACommand};
  const auto is_open = [&] {
    return std::ssize(comparison.replicates()) < kLeastToConfirm ||
           comparison.is_short_of_min_replicates() ||
           standing_of(comparison.log_speedups(), rules) == Standing::kOpen;
  };
  do {
    const std::string& variant = chosen.plan.at(site_.name);
    const int64_t left =
        std::max<int64_t>(kLeastToConfirm - std::ssize(comparison.replicates()), 1);
    report_progress("confirming " + variant,
                    seconds_paired(start.plan.at(site_.name), variant, left));
    comparison.extend();  // The first even past the budget: a result needs its speed.
  } while (!comparison.fault() && is_open() && has_time_for_a_replicate(start, chosen));
  results::add_findings(target_.log.run(), comparison.id(), {}, comparison.notes());
  return comparison;
}

const FigureLimit* CommandSearch::broken_limit(const Comparison& comparison, Side side) const {
  for (const FigureLimit& limit : limits_) {
    const auto mean_of = [&](Side one) {
      return summarize(logs_of(recorded_runs(target_, comparison.id(), one), limit.figure)).mean;
    };
    if (limit.room(mean_of(side), mean_of(Side::kA)) < 0) return &limit;
  }
  return nullptr;
}

// Empty if it confirms the setting.
std::string CommandSearch::objection_to(const Comparison& confirmation, const Candidate& chosen) {
  if (const auto& fault = confirmation.fault()) {
    return "the plan failed its confirmation: " + fault->why;
  }
  if (const FigureLimit* limit = broken_limit(confirmation, Side::kB)) {
    return "on fresh samples, the plan broke the limit " + limit->text;
  }
  const Speedup speedup = confirmation.result().speedup;
  const bool better = speedup.low > 1 || broken_limit(confirmation, Side::kA) != nullptr;
  if (better && !confirmation.is_short_of_min_replicates()) return "";
  if (has_time_for_a_replicate(entrants_.front().candidate, chosen)) {
    return "fresh samples did not confirm the plan: " + to_string(speedup);
  }
  ending_ = results::Ending::kBudget;
  return "the budget ended before the plan was confirmed";
}

void CommandSearch::put_headline(int64_t comparison, const Candidate& chosen,
                                 results::Tuning& tuning) {
  tuning.comparison = comparison;
  tuning.bits = chosen.bits();
  tuning.bit_exact = checker_.bit_exact(chosen, checker_.baseline());
  target_.log.run().set_exactness(comparison, tuning.bit_exact, std::nullopt);
  std::vector<double> rates;
  for (const results::SampleRow& run : recorded_runs(target_, comparison, Side::kB)) {
    const auto rate = run.metrics.find("tokens_per_second");
    if (rate != run.metrics.end()) rates.push_back(rate->second);
  }
  if (!rates.empty()) tuning.tokens_per_second = median(rates);
}

void CommandSearch::confirm(Fallbacks& plans, results::Tuning& tuning) {
  const Candidate &chosen = plans.chosen(), &start = plans.start();
  const Candidate& baseline = checker_.baseline();
  std::optional<Comparison> headline;
  if (chosen.plan != start.plan) {
    const bool from_baseline = start.plan == baseline.plan;
    const Comparison confirmation =
        race_to_confirm(start, from_baseline ? tuning.baseline : "incumbent", chosen);
    if (plans.drop_faulted()) return confirm(plans, tuning);
    if (const std::string why = objection_to(confirmation, chosen); !why.empty()) {
      plans.restore_start(why);
      if (ending_ == results::Ending::kBudget) tuning.ending = ending_;
    } else if (from_baseline) {
      headline.emplace(confirmation);
    }
  }
  tuning.restored = plans.restored();

  if (chosen.plan != baseline.plan) {
    if (!headline) headline.emplace(race_to_confirm(baseline, tuning.baseline, chosen));
    if (const auto& fault = headline->fault()) {
      throw Fault(fault->status, "could not measure the chosen plan: " + fault->why);
    }
    tuning.speedup = headline->result().speedup;
    return put_headline(headline->id(), chosen, tuning);
  }

  // The baseline's speedup is 1 by definition, so it runs only for its figure.
  Entrant& own = entrant_for(baseline);
  const auto wants_a_run = [&] {
    const size_t count = own.runs.runs().size();
    return count == 0 || (count < kRunsForAFigure && fits(seconds_alone(own.variant, 1)));
  };
  while (!own.runs.fault() && wants_a_run()) own.runs.extend();
  if (const auto& fault = own.runs.fault()) {
    throw Fault(fault->status, "could not measure the chosen plan: " + fault->why);
  }
  if (const FigureLimit* limit = broken_limit(own, 0); limit && tuning.restored.empty()) {
    tuning.restored = "it breaks the limit " + limit->text + ", but no other setting was confirmed";
  }
  std::vector<double> seconds(own.runs.runs().size());
  std::ranges::transform(own.runs.runs(), seconds.begin(), &results::SampleRow::seconds);
  target_.log.run().set_seconds_alone(own.runs.id(), median(seconds));
  tuning.speedup = Speedup();
  put_headline(own.runs.id(), chosen, tuning);
}

}  // namespace abba::tuner
