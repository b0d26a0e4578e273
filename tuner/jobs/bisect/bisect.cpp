#include "tuner/jobs/bisect/bisect.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "tuner/git/build_refs.hpp"
#include "tuner/jobs/bisect/culprit_search.hpp"
#include "tuner/jobs/job.hpp"
#include "tuner/measure/comparison.hpp"

namespace abba::tuner {
namespace {

using results::BisectionStep;
using results::NoteKind;
using results::StepRole;
using results::Symptom;

bool has_other_bits(const BisectionStep& step) {
  return step.fault == Status::kChangesBits || step.fault == Status::kWrong;
}

std::string commit_in_words(const Commit& commit) {
  return fmt::format("{:.12} ({:.100})", commit.id, commit.subject);
}

// A failed build's log is overwritten by the next commit's, so its first error is kept instead.
std::string why_skipped(const std::exception& error, const Commit& commit) {
  const auto* build = dynamic_cast<const BuildFailed*>(&error);
  if (build == nullptr || build->log_tail().empty()) return error.what();
  const Words& log = build->log_tail();
  const auto line = std::ranges::find_if(
      log, [](const std::string& text) { return text.find("error") != std::string::npos; });
  return fmt::format("{:.12} failed to build: {}", commit.id,
                     line == log.end() ? log.back() : *line);
}

class Bisection {
 public:
  Bisection(Host& host, results::RunLog& log, const BisectRequest& request)
      : host_(host),
        database_(log.database()),
        request_(request),
        uid_(results::run_row(database_, log.id()).uid),
        symptom_(request.symptom),
        last_(request.line.size() - 1) {}

  GateOutcome run() {
    const BisectionStep ends = measure(StepRole::kEnds, 0, last_, request_.comparison);
    const results::Note outcome = conclusion_from(ends);
    results::put_conclusion(database_, ends.comparison.value_or(0), outcome);
    if (outcome.kind == NoteKind::kNoChange) return {};
    return {is_worse_ ? Gate::kFailed : Gate::kUndecided, outcome.text};
  }

 private:
  bool seeks_bits() const { return symptom_ == Symptom::kBits; }

  results::Note conclusion_from(const BisectionStep& ends) {
    const results::CompareReport report = results::read_compare_report(database_, ends.run);
    if (!symptom_) symptom_ = has_other_bits(ends) ? Symptom::kBits : Symptom::kSlower;
    const Loss whole = loss_in(ends);
    is_worse_ = whole.verdict == Loss::Verdict::kWorse;
    if (!is_worse_) return without_a_change(report);

    const auto worst = std::ranges::find(report.cells, ends.comparison.value_or(0),
                                         &results::ComparedCellRow::comparison);
    // A few replicates would miss what these hide.
    needs_close_looks_ = std::ranges::any_of(worst->notes, [](const results::Note& note) {
      return note.kind == NoteKind::kStalls || note.kind == NoteKind::kTwoModes ||
             note.kind == NoteKind::kCarryOver || note.kind == NoteKind::kCoarseTimer ||
             note.kind == NoteKind::kWarmUp;
    });
    if (report.cells.size() + report.not_run.size() > 1) cell_ = worst->cell;
    if (seeks_bits() && has_other_bits(measure(StepRole::kCheck, 0, 0, request_.comparison))) {
      return {NoteKind::kNotFound,
              "the good commit is wrong too, or its bits vary from run to run"};
    }
    results::Note outcome = name_culprits(ends, whole);
    if (report.cells.size() > 1) {
      outcome.text += "; that is at the worst cell, " + results::cell_in_words(worst->cell);
    }
    if (!seeks_bits() && report.bit_exact == false) {
      outcome.text += "; the bits changed too, and --find bits looks for that";
    }
    return outcome;
  }

  results::Note without_a_change(const results::CompareReport& report) const {
    if (!report.not_run.empty()) {
      return {NoteKind::kNotFound,
              "no commit is named, since a cell was not measured at both ends"};
    }
    if (seeks_bits() && !report.bit_exact) {
      return {NoteKind::kNotFound, "the bits could not be compared, so no commit is named"};
    }
    if (seeks_bits()) return {NoteKind::kNoChange, "the ends' bits pass, so no commit is named"};
    const bool undecided = std::ranges::any_of(report.cells, [&](const auto& cell) {
      return !cell.speedup || cell.speedup->low < 1 / (1 + request_.comparison.rules.threshold);
    });
    if (report.message.empty() || (report.fault == Status::kChangesBits && !undecided)) {
      return {NoteKind::kNoChange, "the bad commit was not found slower, so no commit is named"};
    }
    return {NoteKind::kNotFound, "no commit is named, since between the ends " + report.message};
  }

  results::Note name_culprits(const BisectionStep& ends, const Loss& whole) {
    const CommitProbes probes{
        [&](size_t good, size_t commit, const Loss& loss) { return is_bad(good, commit, loss); },
        [&](size_t earlier, size_t later) -> std::optional<Loss> {
          const auto step = attempt(StepRole::kCheck, earlier, later, request_.comparison);
          return step ? std::optional(loss_in(*step)) : std::nullopt;
        }};
    const Culprits found = find_culprits(probes, last_, whole, request_.comparison.rules.threshold);

    std::vector<std::string> parts;
    for (const Suspects& suspects : found.confirmed) {
      const BisectionStep step =
          recorded(StepRole::kCheck, suspects.earlier, suspects.later).value_or(ends);
      const bool alone = suspects.later == suspects.earlier + 1;
      parts.push_back(fmt::format("{} {}", in_words(suspects), what_it_did(step)));
      results::put_conclusion(database_, step.comparison.value_or(0),
                              {alone ? NoteKind::kCulprit : NoteKind::kSuspects, parts.back()});
    }
    for (const Suspects& suspects : found.likely) {
      parts.push_back(in_words(suspects) + " is suspected, but could not be confirmed");
    }
    if (found.spread) {
      parts.emplace_back(parts.empty() ? "no one commit accounts for it"
                                       : "no one commit accounts for the rest");
    }
    const std::string text = fmt::format("{}", fmt::join(parts, "; "));
    if (seeks_bits() || (parts.size() == 1 && !found.spread)) {
      return {found.confirmed.empty() ? NoteKind::kNotFound : NoteKind::kFound, text};
    }
    return {NoteKind::kSpread, fmt::format("the loss of {:.2f}% is spread over several commits: {}",
                                           100 * std::expm1(whole.estimate), text)};
  }

  std::string in_words(const Suspects& suspects) const {
    const Commit& later = request_.line[suspects.later];
    if (suspects.later == suspects.earlier + 1) {
      return (later.is_merge ? "the merge " : "") + commit_in_words(later);
    }
    return fmt::format("one of the {} commits {:.12}..{:.12}, all but the last of them skipped,",
                       suspects.later - suspects.earlier, request_.line[suspects.earlier].id,
                       later.id);
  }

  std::string what_it_did(const BisectionStep& step) const {
    if (seeks_bits()) return step.fault == Status::kWrong ? "is wrong" : "changed the bits";
    const Speedup slowdown = step.speedup.value_or(Speedup()).inverse();
    return fmt::format("is {:.2f}% [{:.2f}%, {:.2f}%] slower than its parent",
                       100 * (slowdown.estimate - 1), 100 * (slowdown.low - 1),
                       100 * (slowdown.high - 1));
  }

  Loss loss_in(const BisectionStep& step) {
    using Verdict = Loss::Verdict;
    if (seeks_bits()) return {has_other_bits(step) ? Verdict::kWorse : Verdict::kNoWorse};
    const Summary summary =
        summarize(results::log_speedups_of(database_, step.comparison.value_or(0)));
    const Speedup speedup = step.speedup.value_or(Speedup{1, 0, HUGE_VAL});
    const Verdict verdict = step.verdict == Status::kSlower         ? Verdict::kWorse
                            : step.verdict == Status::kInconclusive ? Verdict::kUndecided
                                                                    : Verdict::kNoWorse;
    return {verdict, -std::log(speedup.estimate), -std::log(speedup.low), summary.deviation,
            summary.standard_error()};
  }

  std::optional<bool> is_bad(size_t good, size_t commit, const Loss& whole) {
    CompareRequest quick = request_.comparison;
    quick.profile = false;
    if (!seeks_bits()) quick.bits = results::BitsPolicy::kIgnore;
    if (!needs_close_looks_) {
      quick.enough = [&](std::span<const double> log_speedups) {
        return tells_good_from_bad(log_speedups, whole);
      };
    }
    const std::optional<BisectionStep> step = attempt(StepRole::kSearch, good, commit, quick);
    if (!step) return std::nullopt;
    const bool bad =
        seeks_bits() ? has_other_bits(*step) : is_nearer_to_bad(loss_in(*step).estimate, whole);
    const std::string text =
        fmt::format("{} is {}", commit_in_words(request_.line[commit]), bad ? "as bad" : "as good");
    results::put_conclusion(database_, step->comparison.value_or(0),
                            {bad ? NoteKind::kAsBad : NoteKind::kAsGood, text});
    host_.say(text);
    return bad;
  }

  std::optional<BisectionStep> recorded(StepRole role, size_t a, size_t b) {
    for (BisectionStep& step : results::bisection_steps(database_, uid_)) {
      if (step.role == role && std::cmp_equal(step.position_a, a) &&
          std::cmp_equal(step.position_b, b)) {
        return std::move(step);
      }
    }
    return std::nullopt;
  }

  sdk::Json settings_for(StepRole role, size_t a, size_t b) const {
    const std::vector<Commit>& line = request_.line;
    sdk::Json settings =
        results::StepTag{uid_,       role,       static_cast<int64_t>(a), static_cast<int64_t>(b),
                         line[a].id, line[b].id, line[b].subject}
            .settings();
    settings["bits"] = request_.comparison.bits;
    return settings;
  }

  bool is_out_of_time() const { return request_.end && host_.now() >= *request_.end; }

  // A resumed run finds its earlier steps here, and so retraces them without a build.
  BisectionStep measure(StepRole role, size_t a, size_t b, CompareRequest comparison) {
    if (auto step = recorded(role, a, b)) return std::move(*step);
    if (is_out_of_time()) throw std::runtime_error("the budget ran out");
    request_.set_sides(request_.line[a], request_.line[b], comparison);
    if (cell_) keep_only(*cell_, comparison.cells);
    if (seeks_bits()) comparison.enough = [](std::span<const double>) { return true; };
    comparison.settings = settings_for(role, a, b);
    compare(host_, database_, comparison);
    return recorded(role, a, b).value();
  }

  // A recorded cell has the worker's name for its model, which may not be what was asked for. If
  // that leaves several, all are measured, and the worst counts.
  static void keep_only(const sdk::Cell& worst, std::vector<sdk::Cell>& cells) {
    const bool named = std::ranges::count(cells, worst.model, &sdk::Cell::model) > 0;
    std::erase_if(cells, [&](sdk::Cell cell) {
      if (!named) cell.model = worst.model;
      return sdk::Json(cell) != sdk::Json(worst);
    });
    if (cells.empty()) throw std::runtime_error("it lacks " + results::cell_in_words(worst));
  }

  std::optional<BisectionStep> attempt(StepRole role, size_t a, size_t b,
                                       const CompareRequest& comparison) {
    try {
      BisectionStep step = measure(role, a, b, comparison);
      if (step.state == results::RunState::kComplete) return step;
    } catch (const std::exception& error) {
      check_interrupt();
      if (dynamic_cast<const Interrupted*>(&error) != nullptr || is_out_of_time()) throw;
      const std::string why = why_skipped(error, request_.line[b]);
      host_.say("skipping a commit: " + why);
      sdk::Json settings = settings_for(role, a, b);
      settings["skipped"] = true;
      results::RunLog(database_, results::RunKind::kCompare, settings)
          .finish(results::RunState::kFailed, why);
    }
    return std::nullopt;
  }

  Host& host_;
  results::Database& database_;
  const BisectRequest& request_;
  std::string uid_;
  std::optional<Symptom> symptom_;
  size_t last_;
  // From the comparison of the ends.
  bool is_worse_ = false, needs_close_looks_ = false;
  std::optional<sdk::Cell> cell_;
};

}  // namespace

CompareOutcome bisect(Host& host, results::Database& database, const BisectRequest& request) {
  sdk::Json settings = request.settings;
  settings.update({{"good_commit", request.line.front().id},
                   {"bad_commit", request.line.back().id},
                   {"commits", request.line.size() - 1}});
  results::RunLog log = request.resume
                            ? results::RunLog(database, *request.resume)
                            : results::RunLog(database, results::RunKind::kBisect, settings);
  host.say(fmt::format("run {}: bisecting {} commits", log.id(), request.line.size() - 1));
  GateOutcome outcome;
  record_run(host, log, host.now(), [&] { outcome = Bisection(host, log, request).run(); });
  return {outcome, results::read_run(database, log.id())};
}

}  // namespace abba::tuner
