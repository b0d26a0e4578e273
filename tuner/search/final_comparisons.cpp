#include "tuner/search/final_comparisons.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/measure/plan_alone.hpp"

namespace abba::tuner {
namespace {

using results::Purpose;

constexpr int64_t kMostToConfirm = 60;
constexpr int64_t kJustAnInterval = 4;

void put_throughput(const TimedAlone& timed, Target& target, results::Tuning& tuning) {
  if (timed.tokens) tuning.tokens_per_second = static_cast<double>(*timed.tokens) / timed.seconds;
  target.log.put_flop_rate(timed.flop_count, timed.seconds);
  if (const auto bandwidth = target.worker.description().bandwidth; timed.bytes && bandwidth) {
    tuning.roofline_fraction = static_cast<double>(*timed.bytes) / *bandwidth / timed.seconds;
  }
}

// The fastest sound variant of each class but the chosen one's.
std::map<std::string, std::string> best_by_class(const sdk::Site& site, const std::string& chosen,
                                                 const Scoreboard::Entries& entries) {
  // Trials are stated against the incumbent of their day, which is in turn stated against its heir.
  const auto gain = [&](std::string variant) {
    double product = 1;
    for (size_t hop = 0; variant != chosen && hop < entries.size(); ++hop) {
      const results::Trial& trial = entries.at(variant).trial;
      if (!trial.speedup) break;
      product *= trial.speedup->estimate;
      variant = trial.against;
    }
    return product;
  };
  std::map<std::string, std::string> best;
  for (const auto& [variant, entry] : entries) {
    const std::string& numerics = variant_named(site, variant).numerics;
    if (numerics.empty() || numerics == variant_named(site, chosen).numerics ||
        !entry.trial.speedup || entry.faulty() || entry.dropped) {
      continue;
    }
    std::string& leader = best.try_emplace(numerics, variant).first->second;
    if (gain(variant) > gain(leader)) leader = variant;
  }
  return best;
}

}  // namespace

void FinalComparisons::confirm(Fallbacks& plans, results::Tuning& tuning) {
  const Candidate &chosen = plans.chosen(), &start = plans.start();
  const Candidate& baseline = checker.baseline();
  const Comparison::Label label{Purpose::kConfirmation, threshold};
  Host& host = target.worker.host();
  std::optional<Comparison> headline;

  if (chosen.plan != start.plan) {
    host.progress("confirming the plan", kDoneAfterSearch);
    const bool from_baseline = start.plan == baseline.plan;
    const Candidate again = checker.examine(chosen.plan, chosen.bits());
    Comparison comparison({target, start.plan, from_baseline ? tuning.baseline : "incumbent"},
                          {target, chosen.plan, "chosen"}, label);
    comparison.look_closely(deadline);
    comparison.decide(kMostToConfirm, deadline);
    comparison.sharpen(deadline);
    results::add_findings(target.log.run(), comparison.id(), {}, comparison.notes());
    if (plans.drop_faulted()) return confirm(plans, tuning);
    const Speedup speedup = comparison.result().speedup;
    if (const auto fault = comparison.fault() ? comparison.fault()
                                              : defect_of(again.inspection, checker.policy())) {
      plans.restore_start("the plan failed its confirmation: " + fault->why);
    } else if (checker.bit_exact(again, chosen) == false) {
      plans.restore_start("the plan gave other bits when it was verified again");
    } else if (!(speedup.low > 1) || comparison.is_short_of_min_replicates()) {
      plans.restore_start(deadline.passed()
                              ? "the budget ended before the plan was confirmed"
                              : "fresh samples did not confirm the plan: " + to_string(speedup));
    } else if (from_baseline) {
      headline.emplace(comparison);
    }
  }

  TimedAlone timed;
  if (chosen.plan == baseline.plan) {
    timed = time_alone(target, chosen.plan, deadline);
    tuning.speedup = Speedup();  // 1 by definition.
  } else {
    if (!headline) {
      headline.emplace(Arm{target, baseline.plan, tuning.baseline},
                       Arm{target, chosen.plan, "chosen"}, label);
      headline->extend();  // Even past the budget: a result needs its speed.
      headline->estimate(deadline);
      results::add_findings(target.log.run(), headline->id(), {}, headline->notes());
    }
    if (const auto& fault = headline->fault()) {
      throw Fault(fault->status, "could not measure the chosen plan: " + fault->why);
    }
    const results::Replicate& last = headline->replicates().back();
    timed = {headline->id(), headline->result().seconds_b, last.tokens_b, last.bytes_b,
             last.flop_count_b};
    tuning.speedup = headline->result().speedup;
  }
  tuning.restored = plans.restored();
  tuning.comparison = timed.id;
  tuning.bits = chosen.bits();
  tuning.bit_exact = checker.bit_exact(chosen, baseline);
  target.log.run().set_exactness(timed.id, tuning.bit_exact, std::nullopt);
  put_throughput(timed, target, tuning);
}

void FinalComparisons::compare_with_named_plans(const Candidate& chosen,
                                                const std::string& baseline_name,
                                                std::span<const std::string> skipped) {
  const sdk::Description& description = target.worker.description();
  std::map<std::string, Plan> plans = description.plans;
  plans.try_emplace("default");
  for (const auto& [name, partial] : plans) {
    const Plan plan = with(default_plan(description), partial);
    const bool known = name == baseline_name || (name == "default" && plan == chosen.plan);
    const bool has_not_moved = name == sdk::kFormerDefault && plan == default_plan(description);
    if (known || has_not_moved || deadline.passed()) continue;
    if (std::ranges::count(skipped, name) > 0) {
      target.worker.host().say("skipping the slow plan " + name + "; --all-variants races it");
      continue;
    }
    target.worker.host().progress("comparing with " + name, kDoneAfterConfirmation);
    const Candidate named = checker.examine(plan, chosen.bits());
    Comparison comparison({target, plan, name}, {target, chosen.plan, "chosen"},
                          {Purpose::kNamedPlan, threshold});
    std::optional<Objection> defect = defect_of(named.inspection, checker.policy());
    try {
      if (plan == chosen.plan) {
        target.log.run().set_identical(comparison.id());
      } else if (!defect) {
        comparison.estimate(deadline);
      }
    } catch (const Fault& fault) {
      defect = fault.objection();
    }
    if (defect) target.log.run().set_fault(comparison.id(), *defect);
    target.log.run().set_exactness(comparison.id(), checker.bit_exact(named, chosen), {});
  }
}

// Asks on the chosen plan or, if the site cannot take both variants there, on a simpler one.
void FinalComparisons::answer(const sdk::Question& question, const Candidate& chosen) {
  const sdk::Description& description = target.worker.description();
  std::vector<Plan> bases{chosen.plan, checker.baseline().plan};
  for (const auto& [name, plan] : description.plans) {
    bases.push_back(with(default_plan(description), plan));
  }
  const Comparison::Label label{Purpose::kQuestion, threshold, question.site, question.title};
  const auto arm = [&](const Plan& base, const std::string& variant) {
    return Arm{target, with(base, {{question.site, variant}}), variant};
  };

  Objection obstacle{Status::kScreenedOut, "the site is idle in every named plan"};
  for (const std::string& variant : {question.a, question.b}) {
    const Scoreboard::Entries& entries = board.site(question.site);
    if (const auto entry = entries.find(variant);
        entry != entries.end() && entry->second.faulty()) {
      obstacle = {entry->second.trial.status, variant + ": " + entry->second.trial.reason};
      bases.clear();
    }
  }
  const Objection out_of_time{Status::kScreenedOut, "the budget ran out"};
  for (const Plan& base : bases) {
    if (deadline.passed()) {
      obstacle = out_of_time;
      break;
    }
    const Candidate a = checker.examine(arm(base, question.a).plan, chosen.bits());
    const Candidate b = checker.examine(arm(base, question.b).plan, a.bits());
    if (a.inspection.idle_sites.contains(question.site)) continue;
    if (const auto& fault = a.inspection.fault ? a.inspection.fault : b.inspection.fault) {
      obstacle = *fault;
      continue;
    }
    try {
      Comparison comparison(arm(base, question.a), arm(base, question.b), label);
      comparison.estimate(deadline);
      if (!comparison.fault() && comparison.replicates().empty()) {
        target.log.run().set_fault(comparison.id(), out_of_time);
      }
      target.log.run().set_exactness(comparison.id(), checker.bit_exact(a, b), {});
      to_profile.push_back({base, {{question.site, {question.a, question.b}}}});
      return;
    } catch (const Fault& fault) {
      obstacle = fault.objection();
      break;
    }
  }
  const Comparison unanswered(arm(chosen.plan, question.a), arm(chosen.plan, question.b), label);
  target.log.run().set_fault(unanswered.id(), obstacle);
}

void FinalComparisons::answer_questions(std::span<const sdk::Question> questions,
                                        const Candidate& chosen) {
  for (const sdk::Question& question : questions) {
    target.worker.host().progress("asking: " + question.title, kDoneAfterConfirmation);
    answer(question, chosen);
  }
}

void FinalComparisons::try_idle_site(const sdk::Site& site, const Candidate& chosen,
                                     const Plan& activation) {
  if (deadline.passed()) return;
  const Candidate base = checker.examine(with(chosen.plan, activation), chosen.bits());
  if (defect_of(base.inspection, checker.policy()) ||
      base.inspection.idle_sites.contains(site.name))
    return;
  const std::string& against = chosen.plan.at(site.name);
  std::vector<std::string> sound{against};
  for (const sdk::Variant& variant : site.variants) {
    if (deadline.passed() || board.site(site.name).contains(variant.name)) continue;
    if (board.is_skipped(site.name, variant.name)) continue;
    const Candidate candidate =
        checker.examine(with(base.plan, {{site.name, variant.name}}), base.bits());
    Comparison comparison({target, base.plan, against}, {target, candidate.plan, variant.name},
                          {Purpose::kTrial, threshold, site.name});
    const auto defect = defect_of(candidate.inspection, checker.policy());
    if (!defect) comparison.decide(kJustAnInterval, deadline);

    results::Trial& trial = board.site(site.name)[variant.name].trial =
        trial_from(comparison, against);
    trial.bits = candidate.bits();
    trial.bit_exact = checker.bit_exact(candidate, base);
    if (defect) {
      trial.status = defect->status;
      trial.reason = defect->why;
    } else if (!comparison.fault()) {
      trial.reason = fmt::format("idle in this plan; timed with {}={}", activation.begin()->first,
                                 activation.begin()->second);
      sound.push_back(variant.name);
    }
  }
  to_profile.push_back({base.plan, {{site.name, sound}}});
}

void FinalComparisons::report_class_winners(const Candidate& chosen) {
  target.log.clear_class_winners();
  for (const sdk::Site& site : target.worker.description().sites) {
    if (chosen.inspection.idle_sites.contains(site.name)) continue;
    const std::string& incumbent = chosen.plan.at(site.name);
    const Scoreboard::Entries& entries = board.site(site.name);
    for (const auto& [numerics, variant] : best_by_class(site, incumbent, entries)) {
      results::Trial trial = entries.at(variant).trial;
      if (trial.against != incumbent && !deadline.passed()) {
        Comparison comparison({target, chosen.plan, incumbent},
                              {target, with(chosen.plan, {{site.name, variant}}), variant},
                              {Purpose::kClassWinner, threshold, site.name});
        comparison.decide(kJustAnInterval, deadline);
        if (comparison.result().speedup.bounded()) trial = trial_from(comparison, incumbent);
      }
      target.log.put_class_winner(site.name, numerics, variant, trial);
    }
  }
}

}  // namespace abba::tuner
