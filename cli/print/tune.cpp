// The outcome of a tune, on one screen.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "cli/print/run.hpp"
#include "cli/print/text.hpp"
#include "tuner/space/template.hpp"

namespace abba::cli {
namespace {

using results::Ending;
using results::Status;
using results::TrialRow;

// That leaves a screen of 40 lines some for what the tune said on its way.
constexpr size_t kMostSummaryLines = 32;
constexpr size_t kMostRowsOfAList = 12, kMostLettersOfAReason = 150;

std::string with_bits(std::optional<bool> same) {
  return !same ? "" : *same ? ", with the same bits" : ", with other bits";
}

bool went_wrong(const TrialRow& trial) {
  return trial.status == Status::kWrong || trial.status == Status::kCrashed ||
         trial.status == Status::kTimedOut || trial.status == Status::kFailed ||
         (trial.status == Status::kChangesBits && trial.reason.starts_with("breaks the promise"));
}

std::string cut_to(const std::string& text, size_t letters) {
  const std::string kept = fmt::format("{:.{}}", text, letters);
  return kept.size() == text.size() ? text : fmt::format("{:.{}}...", text, letters - 3);
}

std::string answer_to(const results::QuestionRow& question) {
  if (!question.message.empty() || !question.verdict)
    return "unanswered: " + text(question.message);
  switch (*question.verdict) {
    case Status::kFaster: return question.b + " is faster";
    case Status::kSlower: return question.b + " is slower";
    case Status::kSame: return question.b + " is as fast";
    default: return question.b + " may be either";
  }
}

class TuneSummary {
 public:
  // Each list gets `most_rows`, and a line that names the rest.
  TuneSummary(const results::TuneReport& tune, const results::RunReport& run, const View& view,
              size_t width, size_t most_rows)
      : tune_(tune),
        run_(run),
        view_(view),
        environment_(run.subject.environment.value_or(sdk::Environment())),
        of_command_(!results::command_takes(environment_).empty()),
        width_(width),
        most_rows_(most_rows) {
    if (!view.details) lines_ = heading_of(run, width);
    if (tune.plan) add_result();
    add_figures();
    add_changes();
    add_passed_over();
    add_failures();
    add_questions();
    add_warnings();
    add_next_steps();
  }

  const Lines& lines() const { return lines_; }

 private:
  void add(const std::string& line) {
    std::ranges::move(wrapped(line, width_), std::back_inserter(lines_));
  }

  // It is there to be copied, so it stays whole.
  void add_command(const std::string& title, const std::string& command) {
    if (!title.empty()) add(title);
    if (!command.empty()) lines_.push_back("  " + printable(command));
  }

  // The first column names a row.
  void add_list(const std::string& title, std::vector<Row> rows, size_t most) {
    if (rows.size() == 1) return;
    std::vector<std::string> rest;
    if (rows.size() - 2 > most) {
      for (const Row& row : std::span(rows).subspan(most + 1)) rest.push_back(row[0]);
      rows.resize(most + 1);
    }
    add(title);
    std::ranges::move(table_lines(rows, width_), std::back_inserter(lines_));
    if (!rest.empty()) {
      add(cut_to(fmt::format("  and {} more: {}", rest.size(), fmt::join(rest, ", ")), width_));
    }
    add("");
  }

  std::string name_of(const TrialRow& trial) const {
    return of_command_ ? trial.variant : trial.site + '=' + trial.variant;
  }

  void add_result() {
    const bool ignored = tune_.bits_policy == results::BitsPolicy::kIgnore;
    if (!tune_.changes.empty()) {
      add(fmt::format("Speedup over {}: {}{}.", tune_.baseline, speedup(tune_.speedup),
                      ignored ? "; bits were not checked" : with_bits(tune_.bit_exact)));
    } else if (!tune_.trials.empty()) {
      add(fmt::format("Nothing was confirmed to be faster than {}, so that stays.",
                      tune_.baseline));
    }
    for (const results::ComparisonRow& named : tune_.named_plans) {
      if (named.verdict == Status::kSame && named.replicates == 0) {
        add(fmt::format("The tuned plan is {}.", named.a));
      } else if (named.speedup && named.message.empty()) {
        add(fmt::format("Speedup over {}: {}{}.", named.a, speedup(named.speedup),
                        with_bits(named.bit_exact)));
      } else {
        add(fmt::format("Not measured against {}: {}.", named.a,
                        named.message.empty() ? "the run ended first" : named.message));
      }
    }
    if (tune_.tokens_per_second && tune_.tuned_figures.empty()) {
      std::string line =
          "Speed: " + throughput(*tune_.tokens_per_second, tune_.roofline_fraction, tune_);
      if (const auto& range = tune_.speed_range; range && range->replicates > 1) {
        line += fmt::format("; its replicates ran at {} to {}", number(range->slowest, 1),
                            number(range->fastest, 1));
      }
      add(line + '.');
    }
    add("");
  }

  void add_figures() {
    std::vector<Row> rows{{"figure", "baseline", tune_.trials.empty() ? "mean" : "chosen"}};
    for (const results::TunedFigure& figure : tune_.tuned_figures) {
      const auto stated = [&](std::optional<double> value) -> std::string {
        if (!value) return kUnknown;
        return figure_text(figure.unit == results::kTimeUnit
                               ? results::stated_time(*value, environment_)
                               : results::StatedFigure{*value, figure.unit});
      };
      rows.push_back({figure.name, stated(figure.baseline), stated(figure.chosen)});
    }
    add_list("The figures, as means:", rows, most_rows_);
  }

  void add_changes() {
    std::vector<std::pair<const results::ChangeRow*, std::optional<results::Speedup>>> gains;
    for (const results::ChangeRow& change : tune_.changes) {
      auto& gain = gains.emplace_back(&change, std::nullopt).second;
      // A lone change gains what the plan does, and that was measured on fresh samples.
      if (tune_.changes.size() == 1) break;
      for (const TrialRow& trial : tune_.trials) {
        if (trial.site != change.site || trial.variant != change.was) continue;
        if (trial.over_chosen) gain = trial.over_chosen->inverse();
      }
    }
    std::ranges::stable_sort(gains, std::greater(),
                             [](const auto& one) { return one.second ? one.second->estimate : 0; });
    std::vector<Row> rows{{"site", "was", "now", "gain in the search"}};
    for (const auto& [change, gain] : gains) {
      rows.push_back(
          {of_command_ ? kUnknown : change->site, change->was, change->now, speedup(gain)});
    }
    add_list(of_command_ ? "Changed:"
                         : fmt::format("Changed, at {} of {} sites:", gains.size(),
                                       tune_.plan.value_or(sdk::Plan()).size()),
             rows, most_rows_);
  }

  void add_passed_over() {
    std::vector<const TrialRow*> faster;
    for (const TrialRow& trial : tune_.trials) {
      const bool leads = tune_.best_so_far && tune_.best_so_far->variant == trial.variant;
      if (trial.over_chosen && trial.over_chosen->low > 1 && !went_wrong(trial) && !leads) {
        faster.push_back(&trial);
      }
    }
    std::ranges::stable_sort(faster, std::greater(), [](const TrialRow* trial) {
      return trial->over_chosen.value_or(results::Speedup()).estimate;
    });
    std::vector<Row> rows{{"variant", "would gain", "why not"}};
    bool for_bits = false;
    for (const TrialRow* trial : faster) {
      for_bits = for_bits || trial->status == Status::kChangesBits;
      rows.push_back({name_of(*trial), speedup(trial->over_chosen), trial->reason});
    }
    const bool could_tolerate = for_bits && tune_.bits_policy == results::BitsPolicy::kKeep;
    add_list(fmt::format("Faster, but passed over{}:",
                         could_tolerate ? " (--bits tolerate allows other bits)" : ""),
             rows, most_rows_);
  }

  // A refusal to run is the least of them, so those come last.
  void add_failures() {
    std::vector<Row> rows{{"variant", "status", "why"}};
    for (const bool refusals : {false, true}) {
      for (const TrialRow& trial : tune_.trials) {
        if (!went_wrong(trial) || (trial.status == Status::kFailed) != refusals) continue;
        rows.push_back(
            {name_of(trial), text(trial.status),
             view_.details ? trial.reason : cut_to(trial.reason, kMostLettersOfAReason)});
      }
    }
    add_list("Went wrong:", rows, most_rows_);
  }

  void add_questions() {
    std::vector<Row> rows{{"question", "answer", "its speedup", "bits", "occupancy"}};
    for (const results::QuestionRow& question : tune_.questions) {
      rows.push_back({text(question.title), answer_to(question), speedup(question.speedup),
                      same_or_other(question.bit_exact),
                      question.achieved_occupancy_a
                          ? percent(question.achieved_occupancy_a) + " -> " +
                                percent(question.achieved_occupancy_b)
                          : kUnknown});
    }
    add_list("Standing questions:", rows, std::max<size_t>(most_rows_, 3));
  }

  void add_ending() {
    const int64_t untried = tune_.untried.value_or(0);
    const std::string left = fmt::format(
        "{} {}{} untried", untried, of_command_ ? "setting" : "variant", untried == 1 ? "" : "s");
    switch (tune_.ending.value_or(Ending::kConverged)) {
      case Ending::kConverged:
        if (untried == 0) return;
        return add(fmt::format("The search left {}.", left));
      case Ending::kBudget:
        return add(fmt::format("The budget ended {}. {}",
                               untried > 0 ? "with " + left : "before the search did",
                               of_command_ ? "The same tune again goes on from here."
                                           : "A longer one may find more."));
      case Ending::kMaxVariants:
        if (untried == 0) return;
        return add(fmt::format("--max-variants left {}.{}", left,
                               of_command_ ? " The same tune again goes on from here." : ""));
      case Ending::kMaxPasses:
        return add("The plan was still changing. The same tune again goes on.");
      case Ending::kFault:
        return add(fmt::format("A fault ended the search{}.", untried > 0 ? ", with " + left : ""));
    }
  }

  void add_warnings() {
    if (!tune_.restored.empty()) add("Note: " + tune_.restored + ".");
    for (const results::Note& note : tune_.notes) add("Note: " + note.text + ".");
    if (tune_.step) {
      for (const std::string& why : tune_.step->contradictions)
        add("The profile is in doubt: " + why + ".");
    }
    add_ending();
    if (const auto& best = tune_.best_so_far) {
      const bool bounded = best->speedup && best->speedup->bounded();
      add_command(fmt::format("The best so far is {}, at {} by single runs{}. It is not confirmed.",
                              best->variant, speedup(best->speedup),
                              bounded ? "" : ", which were too few for an interval"),
                  best->command);
    }
  }

  void add_next_steps() {
    const std::string database =
        view_.database.empty() ? "" : " --db " + tuner::shell_word(view_.database);
    if (!tune_.plan) {
      return add_command("No plan yet. To continue a run that has stopped:",
                         fmt::format("abba tune --resume {}{}", run_.run, database));
    }
    if (!tune_.command.empty()) add_command("The chosen command:", tune_.command);
    if (tune_.trials.empty()) return;
    const int64_t spoiled = run_.sampling.spoiled_blocks;
    add(view_.details
            ? "Next, to write the table:"
            : fmt::format("It took {}{}. Next, to see every variant, or to write the table:",
                          duration(run_.seconds),
                          spoiled == 0 ? ""
                                       : fmt::format(", and {} of {} blocks were spoiled", spoiled,
                                                     run_.sampling.blocks)));
    if (!view_.details)
      add_command("", fmt::format("abba show {} --details{}", run_.run, database));
    const std::string dirty = value_in(environment_, "dirty");
    add_command("", fmt::format("abba dispatch --output table.json{}{}",
                                dirty == "true" || dirty == "1" ? " --allow-dirty" : "", database));
  }

  const results::TuneReport& tune_;
  const results::RunReport& run_;
  const View& view_;
  sdk::Environment environment_;
  bool of_command_;
  size_t width_, most_rows_;
  Lines lines_;
};

}  // namespace

void print_tune(const results::TuneReport& tune, const results::RunReport& run, const View& view) {
  const size_t width = std::min(width_of(STDOUT_FILENO), kSummaryWidth);
  if (view.details) return print_lines(TuneSummary(tune, run, view, width, kAnyWidth).lines());
  for (size_t most_rows = kMostRowsOfAList;; --most_rows) {
    const TuneSummary summary(tune, run, view, width, most_rows);
    if (summary.lines().size() <= kMostSummaryLines || most_rows == 1)
      return print_lines(summary.lines());
  }
}

}  // namespace abba::cli
