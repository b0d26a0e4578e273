#include "cli/print/bisection.hpp"

#include <fmt/format.h>

#include "cli/print/run.hpp"

namespace abba::cli {
namespace {

std::string result_of(const results::BisectionStep& step) {
  if (step.state != results::RunState::kComplete) return "skipped";
  if (step.conclusion) return text(step.conclusion);
  // A comparison of bits stops before its times give a verdict.
  const bool timed = step.speedup && step.speedup->bounded();
  return step.fault == results::Status::kInconclusive && !timed
             ? kUnknown
             : text(step.fault ? step.fault : step.verdict);
}

}  // namespace

std::vector<Row> step_rows(const results::BisectionReport& report) {
  std::vector<Row> rows{{"step", "commit", "against", "result", "speedup", "same bits",
                         "replicates", "run", "subject", "cell"}};
  for (const results::BisectionStep& step : report.steps) {
    rows.push_back({text(step.role), step.commit_b.substr(0, 12), step.commit_a.substr(0, 12),
                    result_of(step), speedup(step.speedup), yes_or_no(step.bit_exact),
                    text(step.replicates), text(step.run),
                    fmt::format("{:.50}", text(step.subject)), text(step.cell)});
  }
  return rows;
}

void print_details(const results::BisectionReport& report, const results::RunReport&) {
  print_line(fmt::format("{:.12}..{:.12}, {} commits", report.good, report.bad, report.commits));
  print_table(step_rows(report));
  print_line();
  for (const results::BisectionStep& step : report.steps) {
    if (step.error.empty()) continue;
    print_line(fmt::format("Skipped in run {}: {}", step.run, step.error));
  }
  if (report.outcome) print_line(fmt::format("Outcome: {}.", report.message));
}

}  // namespace abba::cli
