#include <fmt/format.h>

#include "cli/print/comparison.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

void print_trials(const std::vector<results::TrialRow>& trials) {
  std::vector<Row> rows{
      {"site", "variant", "speedup", "against", "bit-exact", "occupancy", "status", "why"}};
  std::string site;
  for (const results::TrialRow& trial : trials) {
    const bool chosen = trial.status == results::Status::kChosen;
    const bool opens_site = std::exchange(site, trial.site) != trial.site;
    std::string occupancy = percent(trial.achieved_occupancy);
    if (!trial.achieved_occupancy && trial.theoretical_occupancy) {
      occupancy = "at most " + percent(trial.theoretical_occupancy);
    }
    rows.push_back({opens_site ? site : "", (chosen ? "* " : "  ") + trial.variant,
                    speedup(trial.speedup), text(trial.against), yes_or_no(trial.bit_exact),
                    occupancy, text(trial.status), text(trial.reason)});
  }
  print_section("Variants, by the speedup of the whole run with its 99% interval:", rows);
}

void print_class_winners(const std::vector<results::ClassWinnerRow>& winners) {
  std::vector<Row> rows{{"site", "class", "variant", "would give", "against"}};
  for (const results::ClassWinnerRow& winner : winners) {
    rows.push_back({winner.site, winner.numerics, winner.variant, speedup(winner.speedup),
                    text(winner.against)});
  }
  print_section("The best of each other numerics class:", rows);
}

void print_questions(const std::vector<results::QuestionRow>& questions) {
  std::vector<Row> rows{{"question", "site", "A", "B", "speedup of B", "verdict", "occupancy A",
                         "occupancy B", "bit-exact", "note"}};
  for (const results::QuestionRow& question : questions) {
    rows.push_back({text(question.title), question.site, question.a, question.b,
                    speedup(question.speedup), text(question.verdict),
                    percent(question.achieved_occupancy_a), percent(question.achieved_occupancy_b),
                    yes_or_no(question.bit_exact), text(question.message)});
  }
  print_section("Standing questions:", rows);
}

void print_figures(const std::vector<results::TunedFigure>& figures) {
  std::vector<Row> rows{{"figure", "baseline", "chosen"}};
  for (const results::TunedFigure& figure : figures) {
    const auto stated = [&](std::optional<double> value) {
      if (!value || figure.unit == results::kTimeUnit) return duration(value);
      return fmt::format("{:.6g}{}{}", *value, figure.unit.empty() ? "" : " ", figure.unit);
    };
    rows.push_back({figure.name, stated(figure.baseline), stated(figure.chosen)});
  }
  print_section("The figures, as means:", rows);
}

void print_commands(const results::TuneReport& tune) {
  if (const auto& best = tune.best_so_far) {
    const bool bounded = best->speedup && best->speedup->bounded();
    print_line(fmt::format("The best so far is {}, at {} by single runs{}. It is not confirmed.",
                           best->variant, speedup(best->speedup),
                           bounded ? "" : ", which were too few for an interval"));
    if (!best->command.empty()) print_line("  " + best->command);
  }
  if (tune.command.empty()) return;
  if (tune.ending == results::Ending::kBudget || tune.ending == results::Ending::kMaxVariants) {
    print_line("The same tune again goes on from here.");
  }
  print_line("The chosen command:");
  print_line("  " + tune.command);
}

void print_plan(const sdk::Plan& plan, const results::TuneReport& tune,
                const sdk::Environment& environment) {
  std::vector<Row> choices{{"site", "variant"}};
  for (const auto& [site, variant] : plan) choices.push_back({site, variant});
  print_section("The tuned plan:", choices);

  std::vector<Row> rows{{"against", "speedup", "bit-exact", "note"},
                        {tune.baseline + " (the baseline)", speedup(tune.speedup),
                         yes_or_no(tune.bit_exact), text(tune.restored)}};
  for (const results::ComparisonRow& named : tune.named_plans) {
    rows.push_back(
        {text(named.a), speedup(named.speedup), yes_or_no(named.bit_exact), text(named.message)});
  }
  print_section("The plan on fresh samples:", rows);
  print_figures(tune.tuned_figures);

  // The cost of several figures together has no unit to state a tail in.
  if (tune.totals && tune.tuned_figures.size() < 2)
    print_line(totals_in_words(*tune.totals, environment, "baseline", "plan"));
  for (const results::Note& note : tune.notes) print_line("Note: " + note.text);
  if (tune.tokens_per_second && tune.tuned_figures.empty()) {
    print_line(throughput(*tune.tokens_per_second, tune.roofline_fraction, tune) + ".");
  }
  if (tune.bits_policy == results::BitsPolicy::kIgnore) print_line("Unchecked: bits were ignored.");
  if (tune.ending != results::Ending::kConverged) {
    print_line(fmt::format("The search stopped early ({}), with {} variants untried.",
                           text(tune.ending), text(tune.untried)));
  }
  print_commands(tune);
}

}  // namespace

void print_details(const results::TuneReport& tune, const results::RunReport& run) {
  print_trials(tune.trials);
  print_missing_counters(tune.kernels);
  if (tune.step) print_contradictions(*tune.step);
  print_class_winners(tune.class_winners);
  print_questions(tune.questions);
  if (tune.plan)
    return print_plan(*tune.plan, tune, run.subject.environment.value_or(sdk::Environment()));
  print_line(fmt::format("No plan yet. `abba tune --resume {}` continues a run that has stopped.",
                         run.run));
}

}  // namespace abba::cli
