#include "tuner/jobs/nightly/culprits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/jobs/bisect/bisect.hpp"
#include "tuner/jobs/bisect/commit_builds.hpp"
#include "tuner/jobs/nightly/placement.hpp"
#include "tuner/jobs/nightly/planner.hpp"

namespace abba::tuner {
namespace {

using results::Symptom;

// Of a bisection's time, the most that one comparison may take.
constexpr double kShareOfAComparison = 0.2;

struct Regression {
  int64_t position = 0;
  results::Against against = results::Against::kLastNight;
  Symptom symptom = Symptom::kSlower;
  std::string from_commit, to_commit;
  sdk::Cell cell;
  sdk::Plan plan;  // The older side's, since tonight's may avoid the variant that slowed.

  // Last night and the reference may be one commit, and then share a bisection.
  std::string key() const {
    return fmt::format("cell {}, {} since {}", position, results::name_of(symptom), from_commit);
  }
};

// Adds what a cell's complete comparison has found.
void add_regressions(results::Database& database, const results::NightStep& step,
                     const sdk::Cell& cell, results::BitsPolicy bits,
                     std::vector<Regression>& found) {
  const std::vector<results::RunRow> attempts = step.attempts(database);
  if (!step.against || attempts.empty() || attempts[0].state != results::RunState::kComplete)
    return;
  std::vector<results::ComparedCellRow> figures =
      results::compared_cells(database, attempts[0].run);
  results::ComparedCellRow& compared = *std::ranges::find(
      figures, results::worst_comparison(database, attempts[0].run).comparison_id.value(),
      &results::ComparedCellRow::comparison);
  const auto add = [&](Symptom symptom) {
    const Regression one{step.position,
                         step.against.value_or(results::Against()),
                         symptom,
                         compared.environment_a["commit"],
                         compared.environment_b["commit"],
                         cell,
                         compared.plan_a};
    const bool known = std::ranges::count(found, one.key(), &Regression::key) > 0;
    if (!known && !one.from_commit.empty()) found.push_back(one);
  };
  if (compared.verdict == Status::kSlower) add(Symptom::kSlower);
  if (compared.fault == Status::kChangesBits ||
      (compared.bit_exact == false && bits == results::BitsPolicy::kKeep)) {
    add(Symptom::kBits);
  }
}

struct NightBisector {
  const Host& night_host;
  results::Database& database;
  std::string night;  // Its uid.
  NightRules rules;
  BuildOptions options;

  // Continues an earlier attempt, if there is one. Returns why it failed, if it did.
  std::string run(const Regression& regression, const Processor& processor, double seconds) const {
    const auto earlier = results::bisection_for_night(database, night, regression.key());
    if (earlier && earlier->state == results::RunState::kComplete) return "";
    try {
      search(regression, processor, seconds, earlier ? std::optional(earlier->run) : std::nullopt);
      return "";
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      check_interrupt();
      night_host.say(fmt::format("the bisection failed: {}", error.what()));
      return error.what();
    }
  }

  void search(const Regression& regression, const Processor& processor, double seconds,
              std::optional<int64_t> resume) const {
    Host host;
    host.now = night_host.now;
    host.say = night_host.say;
    Placement placement(processor, rules,
                        fmt::format("night {}, cell {}", night, regression.position));
    CommitBuilds builds(host, options, regression.to_commit);
    const std::string plan = results::name_of(regression.against);
    BisectRequest request{
        .line = commit_line(options.repository, regression.from_commit, regression.to_commit),
        .comparison = {.plan_a = plan,
                       .plan_b = plan,
                       .cell = regression.cell,
                       .bits = rules.bits,
                       .rules = {rules.threshold, kShareOfAComparison * seconds, rules.timeout,
                                 rules.sampling()},
                       .profile = true,
                       .named_by_worker = true},
        .symptom = regression.symptom,
        .end = host.now() + seconds,
        .settings = {{"for_night", night}, {"regression", regression.key()}},
        .resume = resume};
    request.set_sides = [&](const Commit& a, const Commit& b, CompareRequest& step) {
      const auto [earlier, later] = builds.build(a.id, b.id);
      placement.set_sides(host, earlier.engine, later.engine, step);
      add_named_plan(step.worker_a, plan, regression.plan);
      if (step.worker_b) add_named_plan(*step.worker_b, plan, regression.plan);
    };
    bisect(host, database, request);
  }
};

results::BisectedFinding finding_of(results::Database& database, const std::string& night,
                                    const Regression& regression, const std::string& failure) {
  results::BisectedFinding finding{regression.position, regression.against, regression.from_commit,
                                   regression.to_commit};
  const auto run = results::bisection_for_night(database, night, regression.key());
  if (!run || run->state != results::RunState::kComplete) {
    const std::string why = failure.empty() && run ? run->error : failure;
    finding.message = "no commit is named: " + (why.empty() ? "its bisection did not finish" : why);
    return finding;
  }
  const results::BisectionReport report = results::read_bisection_report(database, *run);
  const auto culprit = std::ranges::find(report.steps, results::NoteKind::kCulprit,
                                         &results::BisectionStep::conclusion);
  const bool alone = report.outcome == results::NoteKind::kFound && culprit != report.steps.end();
  const results::BisectionStep& evidence = alone ? *culprit : report.steps.at(0);
  finding.from_commit = evidence.commit_a;
  finding.to_commit = evidence.commit_b;
  finding.comparison = evidence.comparison;
  finding.message = report.message;
  return finding;
}

}  // namespace

void name_culprits(const Host& host, results::Database& database, int64_t run,
                   const NightFile& file, const std::vector<Processor>& processors, double end) {
  results::NightLog night(database, run);
  const std::vector<results::NightCellRow> cells = results::read_night_report(database, run).cells;
  std::vector<Regression> regressions;
  // Last night's ranges are the shortest, so they come first.
  for (const auto against : {results::Against::kLastNight, results::Against::kReference}) {
    for (const results::NightCellRow& row : cells) {
      sdk::Cell cell = row.cell;
      cell.model = path_or_name(file.folder, cell.model);
      add_regressions(database, {night.uid(), row.position, against}, cell, file.rules.bits,
                      regressions);
    }
  }
  const NightBisector bisector{host, database, night.uid(), file.rules,
                               build_options_for(file, database.path())};
  std::vector<results::BisectedFinding> findings;
  auto waiting = static_cast<double>(regressions.size());
  for (const Regression& regression : regressions) {
    const Processor processor = first_that_suits(processors, cells.at(regression.position - 1).gpu);
    const double seconds = (end - host.now()) / waiting--;
    const std::string failure =
        processors.empty() ? "" : bisector.run(regression, processor, seconds);
    findings.push_back(finding_of(database, night.uid(), regression, failure));
  }
  night.put_bisected(findings);
}

void bisect_task(const Host& host, results::Database& database, const Task& task,
                 const BuildOptions& options, const Processor& processor, double end) {
  std::vector<Regression> regressions;
  for (const Task* part : task.parts()) {
    sdk::Cell cell = part->cell.cell;
    cell.model = part->model;
    for (const Rival& rival : part->rivals) {
      add_regressions(database, {task.night, part->cell.position, rival.comparison.against}, cell,
                      task.rules.bits, regressions);
    }
  }
  const NightBisector bisector{host, database, task.night, task.rules, options};
  auto waiting = static_cast<double>(regressions.size());
  for (const Regression& regression : regressions) {
    bisector.run(regression, processor, (end - host.now()) / waiting--);
  }
}

}  // namespace abba::tuner
