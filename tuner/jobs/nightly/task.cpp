#include "tuner/jobs/nightly/task.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/store/run_log.hpp"
#include "tuner/jobs/nightly/placement.hpp"
#include "tuner/jobs/tune.hpp"
#include "tuner/search/guided_strategy.hpp"

namespace abba::tuner {
namespace {

using results::Json;
using results::NightStep;
using results::RunKind;
using results::RunState;

// Of a cell's budget, each comparison is kept this share, and gets it even if the tune overruns.
constexpr double kComparisonShare = 0.2;
constexpr const char* kTonight = "tonight";

bool is_complete(const std::vector<results::RunRow>& attempts) {
  return !attempts.empty() && attempts[0].state == RunState::kComplete;
}

// Each with the seconds that its comparison took.
std::vector<std::pair<const Rival*, double>> undecided_rivals(results::Database& database,
                                                              const Task& task) {
  std::vector<std::pair<const Rival*, double>> rivals;
  for (const Rival& rival : task.rivals) {
    const auto attempts =
        NightStep{task.night, task.cell.position, rival.comparison.against}.attempts(database);
    if (is_complete(attempts) && results::read_compare_report(database, attempts[0].run).fault ==
                                     results::Status::kInconclusive) {
      rivals.emplace_back(&rival, attempts[0].seconds.value_or(0));
    }
  }
  return rivals;
}

class TaskRun {
 public:
  TaskRun(const Host& host, results::Database& database, const Task& task,
          const std::function<Processor()>& find_processor, double budget)
      : host_(host),
        database_(database),
        task_(task),
        find_processor_(find_processor),
        cell_(task.cell.cell),
        budget_(budget),
        end_(host.now() + budget) {
    cell_.model = task.model;
  }

  bool run() {
    std::vector<const Rival*> rivals;
    for (const Rival& rival : task_.rivals) {
      if (rival.comparison.missing.empty()) rivals.push_back(&rival);
    }
    const NightStep tuning{task_.night, task_.cell.position};
    auto waiting = static_cast<double>(rivals.size());
    const bool tuned = attempt(tuning, RunKind::kTune, [&](Host& host) {
      tune_cell(host, tuning, budget_ * (1 - kComparisonShare * waiting));
    });
    if (!tuned) return false;

    const Plan plan = results::tuned_plan(database_, tuning.attempts(database_)[0].run);
    bool complete = true;
    for (const Rival* rival : rivals) {
      const NightStep step{task_.night, task_.cell.position, rival->comparison.against};
      const double seconds = std::max((end_ - host_.now()) / waiting--, kComparisonShare * budget_);
      complete &= attempt(step, RunKind::kCompare,
                          [&](Host& host) { compare_with(host, step, *rival, plan, seconds); });
    }
    return complete;
  }

  // The first result stands if the second attempt fails.
  void settle() {
    const auto rivals = undecided_rivals(database_, task_);
    const NightStep tuning{task_.night, task_.cell.position};
    auto waiting = static_cast<double>(rivals.size());
    for (const auto& [rival, seconds_before] : rivals) {
      const double seconds = (end_ - host_.now()) / waiting--;
      if (seconds < 2 * seconds_before) continue;
      const Plan plan = results::tuned_plan(database_, tuning.attempts(database_).at(0).run);
      try {
        Host host = own_host();
        compare_with(host, {task_.night, task_.cell.position, rival->comparison.against}, *rival,
                     plan, seconds);
      } catch (const std::exception& error) {
        check_interrupt();
        host_.say(fmt::format("failed: {}", error.what()));
      }
    }
  }

 private:
  // For a step's turn on the GPU, and its count of time.
  Host own_host() const {
    Host host;
    host.now = host_.now;
    host.say = host_.say;
    return host;
  }

  Json settings(const NightStep& step) const {
    Json settings = task_.rules;
    if (!step.against) settings.erase("threshold");  // A tune has its own.
    for (const char* key : {"warm_up", "min_replicates"}) {
      if (settings[key] == 0) settings.erase(key);
    }
    // A table passes this on to `dispatch check`, which could not find a checkpoint by its name.
    if (!task_.model.empty()) settings["model"] = task_.model;
    settings.update(step.tag());
    return settings;
  }

  bool attempt(const NightStep& step, RunKind kind, const std::function<void(Host&)>& body) {
    if (is_complete(step.attempts(database_))) return true;
    try {
      Host host = own_host();
      body(host);
      return true;
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      check_interrupt();
      // A worker that does not start has left no run to say so.
      const auto attempts = step.attempts(database_);
      results::RunLog log = attempts.empty() ? results::RunLog(database_, kind, settings(step))
                                             : results::RunLog(database_, attempts[0].run);
      log.finish(RunState::kFailed, error.what());
      host_.say(fmt::format("failed: {}", error.what()));
      return false;
    }
  }

  Placement placement() const {
    return {find_processor_(), task_.rules,
            fmt::format("night {}, cell {}", task_.night, task_.cell.position)};
  }

  void tune_cell(Host& host, const NightStep& step, double seconds) {
    const NightRules& rules = task_.rules;
    const auto [worker, cell] = placement().source_of(host, task_.engine, cell_);
    // A lone command has nothing to choose, so its tune needs no bits.
    const PlainCommand& plain = task_.engine.plain;
    const bool has_no_bits = !plain.command.empty() && plain.bits_from.empty();
    TuneRequest request{.worker = worker,
                        .cell = cell,
                        .baseline = rules.baseline,
                        .last_baseline = task_.last_baseline,
                        .bits = has_no_bits ? results::BitsPolicy::kIgnore : rules.bits,
                        .budget = seconds,
                        .patience = rules.timeout,
                        .sampling = task_.rules.sampling(),
                        .seed = rules.seed,
                        .strategy = guided_strategy,
                        .settings = settings(step),
                        .may_start_anew = true};
    const auto attempts = step.attempts(database_);
    if (!attempts.empty() && attempts[0].settings == request.settings) {
      request.resume = attempts[0].run;
      host.say("resuming the tune");
    }
    tune(host, database_, request);
  }

  void compare_with(Host& host, const NightStep& step, const Rival& rival, const Plan& plan,
                    double seconds) {
    const std::string side = results::name_of(rival.comparison.against);
    CompareRequest request;
    request.cell = cell_;
    placement().set_sides(host, rival.engine, task_.engine, request);
    request.plan_a = rival.named_plan.empty() ? side : rival.named_plan;
    if (rival.named_plan.empty()) {
      add_named_plan(request.worker_a, side, rival.plan.empty() ? plan : rival.plan);
    }
    request.plan_b = kTonight;
    if (request.worker_b) add_named_plan(*request.worker_b, kTonight, plan);
    request.bits = task_.rules.bits;
    request.rules = {task_.rules.threshold, seconds, task_.rules.timeout, task_.rules.sampling()};
    // Only half of a comparison's error is a false `slower`, which leaves room for a second
    // attempt.
    request.rules.requests_in_gate = task_.cells_in_night * std::ssize(task_.rivals);
    request.settings = settings(step);
    host.say("measuring against " + results::words_for(rival.comparison.against));
    compare(host, database_, request);
  }

  const Host& host_;
  results::Database& database_;
  const Task& task_;
  const std::function<Processor()>& find_processor_;
  sdk::Cell cell_;
  double budget_, end_;
};

}  // namespace

std::vector<results::RunRow> Task::attempts(results::Database& database) const {
  auto all = NightStep{night, cell.position}.attempts(database);
  for (const Rival& rival : rivals) {
    const auto more = NightStep{night, cell.position, rival.comparison.against}.attempts(database);
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

bool Task::conclude(results::NightLog& log, const std::string& why_unfinished) const {
  std::vector<results::PlannedComparison> comparisons(rivals.size());
  std::ranges::transform(rivals, comparisons.begin(), &Rival::comparison);
  return log.conclude(cell, comparisons, why_unfinished);
}

bool run_task(const Host& host, results::Database& database, const Task& task,
              const std::function<Processor()>& find_processor, double budget) {
  return TaskRun(host, database, task, find_processor, budget).run();
}

bool is_undecided(results::Database& database, const Task& task) {
  return !undecided_rivals(database, task).empty();
}

void settle_task(const Host& host, results::Database& database, const Task& task,
                 const std::function<Processor()>& find_processor, double budget) {
  TaskRun(host, database, task, find_processor, budget).settle();
}

}  // namespace abba::tuner
