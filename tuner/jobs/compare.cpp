#include "tuner/jobs/compare.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/jobs/compare_one_cell.hpp"
#include "tuner/jobs/job.hpp"

namespace abba::tuner {
namespace {

constexpr int64_t kMostWithinABudget = 10'000;  // Replicates.

// What is left of the budget goes equally to the cells that are left.
Deadline share_of(const Deadline& whole, double cell_started, size_t cells_left) {
  return {whole.host, cell_started + (whole.at - cell_started) / static_cast<double>(cells_left)};
}

GateOutcome gate_of(const std::optional<results::Objection>& objection) {
  if (!objection) return {};
  const bool failed = objection->status == Status::kSlower || objection->status == Status::kWrong ||
                      objection->status == Status::kChangesBits;
  return {failed ? Gate::kFailed : Gate::kUndecided, objection->why};
}

// The cells of a request. One that fails is skipped, and does not stop the others.
class Matrix {
 public:
  Matrix(Host& host, const CompareRequest& request) : host_(host), request_(request) {
    for (const sdk::Cell& cell :
         request.cells.empty() ? std::vector{request.cell} : request.cells) {
      slots_.push_back({cell});
    }
    start(slots_.front());
  }

  void run(results::RunLog& log, double started, const Deadline& deadline) {
    for (size_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[i];
      const ProgressPart part = ProgressPart::nth(host_, i, slots_.size());
      const Deadline share = share_of(deadline, i == 0 ? started : host_.now(), slots_.size() - i);
      const bool is_free = request_.kept_runs(slot.cell) > kRunsOfAReplicate;
      if (i > 0 && deadline.passed() && !is_free) slot.failure = "the budget was spent";
      if (i > 0) start(slot);
      attempt(slot, [&] { slot.compared->open(log); });
      measure(log, slot, kMostReplicates, share);
    }
    while (true) {
      const std::vector<Slot*> waiting = most_in_need();
      Deadline last_start = deadline;  // Of a replicate that should end within the budget.
      for (const Slot* slot : waiting) {
        last_start.at =
            std::min(last_start.at, deadline.at - slot->compared->seconds_per_replicate());
      }
      if (waiting.empty() || last_start.passed()) break;
      for (size_t i = 0; i < waiting.size() && !last_start.passed(); ++i) {
        measure(log, *waiting[i], kMostWithinABudget,
                share_of(last_start, host_.now(), waiting.size() - i));
      }
    }
    for (Slot& slot : slots_) {
      if (slot.compared) close(log, slot, deadline);
    }
  }

  GateOutcome gate() const { return gate_of(results::worst_objection(verdicts_, skipped_)); }

 private:
  struct Slot {
    sdk::Cell cell;
    std::unique_ptr<ComparedCell> compared;  // From its start until it is closed.
    std::optional<std::string> failure;
  };

  void attempt(Slot& slot, const std::function<void()>& work) {
    if (slot.failure) return;
    try {
      work();
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      errors_.push_back(std::current_exception());
      if (errors_.size() == slots_.size()) std::rethrow_exception(errors_.front());
      slot.failure = error.what();
    }
  }

  void start(Slot& slot) {
    const int64_t sharing = std::ssize(slots_) * request_.rules.requests_in_gate;
    attempt(slot, [&] {
      slot.compared = std::make_unique<ComparedCell>(host_, request_, slot.cell, sharing);
    });
  }

  // Closes the cell, unless it could use more of a budget.
  void measure(results::RunLog& log, Slot& slot, int64_t most, const Deadline& share) {
    attempt(slot, [&] { slot.compared->measure(most, share); });
    const bool waits =
        !slot.failure && request_.rules.budget && slot.compared->is_open(kMostWithinABudget);
    if (!waits) return close(log, slot, share);
    if (slots_.size() > 1) slot.compared->stop_workers();
  }

  void close(results::RunLog& log, Slot& slot, const Deadline& deadline) {
    attempt(slot, [&] {
      slot.compared->read_kept_runs();
      slot.compared->explain(deadline);
    });
    if (const auto verdict = slot.compared ? slot.compared->verdict() : std::nullopt)
      verdicts_.push_back(*verdict);
    slot.compared.reset();
    if (!slot.failure) return;
    host_.say(fmt::format("skipped {}: {}", results::cell_in_words(slot.cell), *slot.failure));
    results::add_skipped_cell(
        log, skipped_.emplace_back(results::SkippedCell{slot.cell, *slot.failure}));
    if (skipped_.size() == slots_.size()) std::rethrow_exception(errors_.front());
  }

  // Those that the gate waits for or, if there are none, those that only lack a verdict.
  std::vector<Slot*> most_in_need() {
    std::vector<Slot*> open, holding_up;
    for (Slot& slot : slots_) {
      if (!slot.compared) continue;
      open.push_back(&slot);
      if (slot.compared->holds_up_the_gate()) holding_up.push_back(&slot);
    }
    return holding_up.empty() ? open : holding_up;
  }

  Host& host_;
  const CompareRequest& request_;
  std::vector<Slot> slots_;
  std::vector<std::exception_ptr> errors_;
  std::vector<results::CellVerdict> verdicts_;
  std::vector<results::SkippedCell> skipped_;
};

}  // namespace

CompareOutcome compare(Host& host, results::Database& database, const CompareRequest& request) {
  Matrix matrix(host, request);  // Before the clock starts, since it may wait for the GPU.
  const double started = host.now() - host.worker_seconds;
  const std::optional<double> budget = request.rules.budget;
  results::RunLog log(database, results::RunKind::kCompare, request.settings);
  record_run(host, log, started, [&] {
    const ProgressPart whole(host, 0, 1, budget);
    matrix.run(log, started, budget ? Deadline{host, started + *budget} : Deadline{host});
  });
  return {matrix.gate(), results::read_run(database, log.id())};
}

}  // namespace abba::tuner
