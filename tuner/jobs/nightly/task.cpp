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

// A comparison that a cell should have.
struct Contest {
  const Task* task = nullptr;
  const Rival* rival = nullptr;
  double seconds_before = 0;  // What its last attempt took.

  NightStep step() const { return {task->night, task->cell.position, rival->comparison.against}; }
};

NightStep tune_step(const Task& task) { return {task.night, task.cell.position}; }

sdk::Cell cell_of(const Task& task) {
  sdk::Cell cell = task.cell.cell;
  cell.model = task.model;
  return cell;
}

std::vector<Contest> contests_of(const Task& task) {
  std::vector<Contest> contests;
  for (const Rival& rival : task.rivals) {
    if (rival.comparison.missing.empty()) contests.push_back({&task, &rival});
  }
  return contests;
}

std::vector<Contest> undecided_contests(results::Database& database, const Task& task) {
  std::vector<Contest> undecided;
  for (const Task* part : task.parts()) {
    for (const Contest& contest : contests_of(*part)) {
      const auto attempts = contest.step().attempts(database);
      if (is_complete(attempts) && results::read_compare_report(database, attempts[0].run).fault ==
                                       results::Status::kInconclusive) {
        undecided.push_back({part, contest.rival, attempts[0].seconds.value_or(0)});
      }
    }
  }
  return undecided;
}

// A night records only the worst of a comparison's figures, which must not hide one that has none.
void require_every_figure(const results::CompareReport& report) {
  if (report.not_run.empty()) return;
  throw std::runtime_error(
      fmt::format("{}: {}", results::cell_in_words(report.not_run[0].cell), report.not_run[0].why));
}

class TaskRun {
 public:
  TaskRun(const Host& host, results::Database& database, const Task& task,
          const std::function<Processor()>& find_processor, double budget)
      : host_(host),
        database_(database),
        task_(task),
        find_processor_(find_processor),
        budget_(budget),
        end_(host.now() + budget) {}

  bool run() {
    const std::vector<const Task*> parts = task_.parts();
    const double least = kComparisonShare * budget_ / static_cast<double>(parts.size());
    double tunes_end = end_;
    for (const Task* part : parts)
      tunes_end -= least * static_cast<double>(contests_of(*part).size());

    bool complete = true;
    std::vector<Contest> contests;
    for (const Task* part : parts) {
      // A figure's tune starts processes that the next ones read, so it gets more than a share.
      const double seconds =
          std::max(0.0, tunes_end - host_.now()) / (part == parts.back() ? 1 : 2);
      const bool tuned = attempt(tune_step(*part), RunKind::kTune,
                                 [&](Host& host) { tune_cell(host, *part, seconds); });
      if (tuned) std::ranges::copy(contests_of(*part), std::back_inserter(contests));
      complete &= tuned;
    }
    auto waiting = static_cast<double>(contests.size());
    for (const Contest& contest : contests) {
      const double seconds = std::max((end_ - host_.now()) / waiting--, least);
      complete &= attempt(contest.step(), RunKind::kCompare,
                          [&](Host& host) { compare_with(host, contest, seconds); });
    }
    return complete;
  }

  // The first result stands if the second attempt fails.
  void settle() {
    const std::vector<Contest> contests = undecided_contests(database_, task_);
    auto waiting = static_cast<double>(contests.size());
    for (const Contest& contest : contests) {
      const double seconds = (end_ - host_.now()) / waiting--;
      if (seconds < 2 * contest.seconds_before) continue;
      try {
        compare_with(host_for_a_step(), contest, seconds);
      } catch (const std::exception& error) {
        check_interrupt();
        host_.say(fmt::format("failed: {}", error.what()));
      }
    }
  }

 private:
  // It has the step's turn on the GPU, and its count of time. Figures that share processes keep one
  // turn throughout.
  Host& host_for_a_step() {
    if (task_.other_figures.empty()) {
      placement_.reset();
      step_host_ = Host();
    }
    step_host_.now = host_.now;
    step_host_.say = host_.say;
    step_host_.detail = host_.detail;
    step_host_.progress = host_.progress;
    step_host_.worker_seconds = 0;
    return step_host_;
  }

  Json settings(const NightStep& step) const {
    Json settings = task_.rules;
    settings.erase("figures");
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
      body(host_for_a_step());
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

  Placement& placement() {
    if (placement_) return *placement_;
    Words figures;
    for (const Task* part : task_.parts()) {
      if (auto figure = results::figure_of(part->cell.cell)) figures.push_back(std::move(*figure));
    }
    Placement& fresh =
        placement_.emplace(find_processor_(), task_.rules,
                           fmt::format("night {}, cell {}", task_.night, task_.cell.position));
    fresh.share_processes(std::move(figures));
    return fresh;
  }

  void tune_cell(Host& host, const Task& task, double seconds) {
    const NightStep step = tune_step(task);
    const NightRules& rules = task_.rules;
    const auto [worker, objective] = placement().source_of(host, task_.engine, cell_of(task));
    // A lone command has nothing to choose, so its tune needs no bits.
    const PlainCommand& plain = task_.engine.plain;
    const bool has_no_bits = !plain.command.empty() && plain.bits_from.empty();
    TuneRequest request{.worker = worker,
                        .cell = objective.cell,
                        .baseline = rules.baseline,
                        .last_baseline = task.last_baseline,
                        .bits = has_no_bits ? results::BitsPolicy::kIgnore : rules.bits,
                        .budget = seconds,
                        .patience = rules.timeout,
                        .sampling = task_.rules.sampling(),
                        .seed = rules.seed,
                        .strategy = guided_strategy,
                        .settings = settings(step),
                        .may_start_anew = true,
                        .limits = objective.limits};
    const auto attempts = step.attempts(database_);
    if (!attempts.empty() && attempts[0].settings == request.settings) {
      request.resume = attempts[0].run;
      host.say("resuming the tune");
    }
    tune(host, database_, request);
  }

  void compare_with(Host& host, const Contest& contest, double seconds) {
    const Rival& rival = *contest.rival;
    const Plan plan =
        results::tuned_plan(database_, tune_step(*contest.task).attempts(database_).at(0).run);
    const std::string side = results::name_of(rival.comparison.against);
    CompareRequest request;
    request.cell = cell_of(*contest.task);
    // The two older sides may be one commit, and must not read each other's runs.
    placement().set_sides(host, rival.engine, task_.engine, request,
                          results::to_text({side, rival.named_plan, rival.plan, plan}));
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
    request.settings = settings(contest.step());
    host.say("measuring against " + results::words_for(rival.comparison.against));
    require_every_figure(
        std::get<results::CompareReport>(compare(host, database_, request).report.details));
  }

  const Host& host_;
  results::Database& database_;
  const Task& task_;
  const std::function<Processor()>& find_processor_;
  double budget_, end_;
  Host step_host_;
  std::optional<Placement> placement_;
};

}  // namespace

std::vector<const Task*> Task::parts() const {
  std::vector<const Task*> all{this};
  for (const Task& other : other_figures) all.push_back(&other);
  return all;
}

std::vector<results::RunRow> Task::attempts(results::Database& database) const {
  std::vector<results::RunRow> all;
  for (const Task* part : parts()) {
    std::ranges::move(tune_step(*part).attempts(database), std::back_inserter(all));
    for (const Rival& rival : part->rivals) {
      std::ranges::move(Contest{part, &rival}.step().attempts(database), std::back_inserter(all));
    }
  }
  return all;
}

bool Task::conclude(results::NightLog& log, const std::string& why_unfinished) const {
  bool done = true;
  for (const Task* part : parts()) {
    std::vector<results::PlannedComparison> comparisons(part->rivals.size());
    std::ranges::transform(part->rivals, comparisons.begin(), &Rival::comparison);
    done &= log.conclude(part->cell, comparisons, why_unfinished);
  }
  return done;
}

bool run_task(const Host& host, results::Database& database, const Task& task,
              const std::function<Processor()>& find_processor, double budget) {
  return TaskRun(host, database, task, find_processor, budget).run();
}

bool is_undecided(results::Database& database, const Task& task) {
  return !undecided_contests(database, task).empty();
}

void settle_task(const Host& host, results::Database& database, const Task& task,
                 const std::function<Processor()>& find_processor, double budget) {
  TaskRun(host, database, task, find_processor, budget).settle();
}

}  // namespace abba::tuner
