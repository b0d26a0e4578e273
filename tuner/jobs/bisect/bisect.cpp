#include "tuner/jobs/bisect/bisect.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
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

using Cells = std::vector<results::ComparedCellRow>;

// A gradual loss is explained in no cell, and each would get a search of its own.
constexpr size_t kMostCellsFollowed = 8;

// A step stands for its worst cell. This makes it stand for another.
BisectionStep step_at(BisectionStep step, const results::ComparedCellRow& cell) {
  step.comparison = cell.comparison;
  step.verdict = cell.verdict;
  step.fault = cell.fault;
  step.speedup = cell.speedup;
  return step;
}

std::string more_cells(size_t count) {
  return fmt::format("{} more cell{}", count, count == 1 ? "" : "s");
}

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
    Cells open = report.cells;
    std::erase_if(open, [&](const results::ComparedCellRow& cell) {
      return loss_in(step_at(ends, cell)).verdict != Loss::Verdict::kWorse;
    });
    is_worse_ = !open.empty();
    if (!is_worse_) return without_a_change(report);
    std::ranges::stable_sort(open, {}, [](const results::ComparedCellRow& cell) {
      return cell.speedup.value_or(Speedup()).estimate;
    });
    is_matrix_ = report.cells.size() + report.not_run.size() > 1;

    std::vector<std::string> parts;
    bool is_spread = false;
    while (!open.empty() && parts.size() < kMostCellsFollowed) {
      const results::ComparedCellRow worst = open.front();
      open.erase(open.begin());
      const results::Note outcome = follow(step_at(ends, worst), worst);
      is_spread = is_spread || outcome.kind == NoteKind::kSpread;
      const size_t explained = drop_explained(ends, open);
      parts.push_back(!is_matrix_
                          ? outcome.text
                          : fmt::format("at {}{}, {}", results::cell_in_words(worst.cell),
                                        explained > 0 ? " and " + more_cells(explained) : "",
                                        outcome.text));
    }
    if (!open.empty()) parts.push_back("no search was made at " + more_cells(open.size()));
    if (!seeks_bits() && report.bit_exact == false) {
      parts.emplace_back("the bits changed too, and --find bits looks for that");
    }
    const NoteKind kind = is_spread || blamed_.size() > 1 ? NoteKind::kSpread
                          : blamed_.empty()               ? NoteKind::kNotFound
                                                          : NoteKind::kFound;
    return {kind, fmt::to_string(fmt::join(parts, "; "))};
  }

  results::Note follow(const BisectionStep& ends, const results::ComparedCellRow& cell) {
    // A few replicates would miss what these hide.
    needs_close_looks_ = std::ranges::any_of(cell.notes, [](const results::Note& note) {
      return note.kind == NoteKind::kStalls || note.kind == NoteKind::kTwoModes ||
             note.kind == NoteKind::kCarryOver || note.kind == NoteKind::kCoarseTimer ||
             note.kind == NoteKind::kWarmUp;
    });
    if (is_matrix_) focus_on({cell});
    if (seeks_bits() && has_other_bits(measure(StepRole::kCheck, 0, 0, request_.comparison))) {
      return {NoteKind::kNotFound,
              "the good commit is wrong too, or its bits vary from run to run"};
    }
    return name_culprits(ends, loss_in(ends));
  }

  void focus_on(const Cells& cells) {
    focus_.clear();
    for (const results::ComparedCellRow& row : cells) focus_.push_back(row.cell);
    focus_in_words_ = results::cell_in_words(focus_.at(0));
    if (cells.size() > 1) focus_in_words_ += " and " + more_cells(cells.size() - 1);
  }

  // Checks the commits that have been blamed at the cells that are left, and drops those where they
  // account for the change. Returns how many.
  size_t drop_explained(const BisectionStep& ends, Cells& open) {
    if (open.empty() || blamed_.empty()) return 0;
    focus_on(open);
    for (const auto& [earlier, later] : blamed_) {
      if (!checked_.emplace(earlier, later).second) continue;
      const std::optional<BisectionStep> check =
          later - earlier == last_ ? ends
                                   : attempt(StepRole::kCheck, earlier, later, request_.comparison);
      if (!check) continue;
      for (const results::ComparedCellRow& cell : results::compared_cells(database_, check->run)) {
        const Loss loss = loss_in(step_at(*check, cell));
        if (loss.verdict != Loss::Verdict::kWorse) continue;
        Loss& sum = explained_[cell.cell];
        sum.estimate += loss.estimate;
        sum.standard_error = std::hypot(sum.standard_error, loss.standard_error);
      }
    }
    return std::erase_if(open, [&](const results::ComparedCellRow& cell) {
      const auto part = explained_.find(cell.cell);
      return part != explained_.end() && !leaves_much(part->second, loss_in(step_at(ends, cell)),
                                                      request_.comparison.rules.threshold);
    });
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
      blamed_.emplace(suspects.earlier, suspects.later);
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
          std::cmp_equal(step.position_b, b) && step.cell == focus_in_words_) {
        return std::move(step);
      }
    }
    return std::nullopt;
  }

  sdk::Json settings_for(StepRole role, size_t a, size_t b) const {
    const std::vector<Commit>& line = request_.line;
    sdk::Json settings =
        results::StepTag{uid_,       role,       static_cast<int64_t>(a), static_cast<int64_t>(b),
                         line[a].id, line[b].id, line[b].subject,         focus_in_words_}
            .settings();
    settings["bits"] = request_.comparison.bits;
    return settings;
  }

  bool is_out_of_time() const { return request_.end && host_.now() >= *request_.end; }

  // A resumed run finds its earlier steps here, and so retraces them without a build.
  BisectionStep measure(StepRole role, size_t a, size_t b, CompareRequest comparison) {
    if (auto step = recorded(role, a, b)) return std::move(*step);
    if (is_out_of_time()) throw std::runtime_error("the budget ran out");
    // The ends, the halvings and the check; more steps than that are always nearly the last.
    const ProgressPart part =
        ProgressPart::nth(host_, steps_, std::max<size_t>(std::bit_width(last_) + 2, steps_ + 1));
    ++steps_;
    host_.progress("measuring " + commit_in_words(request_.line[b]), 0);
    request_.set_sides(request_.line[a], request_.line[b], comparison);
    if (!focus_.empty()) keep_only_the_focus(comparison.cells);
    if (seeks_bits()) comparison.enough = [](std::span<const double>) { return true; };
    comparison.settings = settings_for(role, a, b);
    compare(host_, database_, comparison);
    return recorded(role, a, b).value();
  }

  // A recorded cell has the worker's name for its model, which may not be what was asked for. If
  // that leaves several, all are measured, and the worst counts.
  void keep_only_the_focus(std::vector<sdk::Cell>& cells) const {
    const std::set<sdk::Json> wanted(focus_.begin(), focus_.end());
    std::set<std::string> renamed;
    for (const sdk::Cell& cell : focus_) {
      if (std::ranges::count(cells, cell.model, &sdk::Cell::model) == 0) renamed.insert(cell.model);
    }
    std::erase_if(cells, [&](sdk::Cell cell) {
      return !wanted.contains(cell) && std::ranges::none_of(renamed, [&](const std::string& model) {
        cell.model = model;
        return wanted.contains(cell);
      });
    });
    if (cells.empty()) throw std::runtime_error("it lacks " + focus_in_words_);
  }

  std::optional<BisectionStep> attempt(StepRole role, size_t a, size_t b,
                                       const CompareRequest& comparison) {
    if (unbuildable_.contains(b)) return std::nullopt;
    try {
      BisectionStep step = measure(role, a, b, comparison);
      if (step.state == results::RunState::kComplete) return step;
    } catch (const std::exception& error) {
      check_interrupt();
      if (dynamic_cast<const Interrupted*>(&error) != nullptr || is_out_of_time()) throw;
      if (dynamic_cast<const BuildFailed*>(&error) != nullptr) unbuildable_.insert(b);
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
  size_t steps_ = 0;                           // Measured by this process.
  bool is_worse_ = false, is_matrix_ = false;  // From the comparison of the ends.
  // The part of a matrix that is being measured; empty for all of it.
  std::vector<sdk::Cell> focus_;
  std::string focus_in_words_;
  bool needs_close_looks_ = false;
  // Ranges of commits: those that were confirmed at some cell, and then checked at the others.
  std::set<std::pair<size_t, size_t>> blamed_, checked_;
  std::map<sdk::Json, Loss> explained_;  // By cell, what those checks found.
  std::set<size_t> unbuildable_;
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
