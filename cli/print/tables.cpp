#include "cli/print/tables.hpp"

#include <fmt/format.h>

#include "cli/print/text.hpp"
#include "results/reports/json.hpp"

namespace abba::cli {
namespace {

void print_checked(const tuner::CheckedCell& checked) {
  const sdk::Cell& cell = checked.cell;
  const std::string& takes = checked.command_takes;
  std::string where = takes.empty() ? ", " + cell.phase : "";
  if (results::has_axis(takes, "batch")) where += fmt::format(", batch {}", cell.batch);
  if (results::has_axis(takes, "context")) where += fmt::format(", context {}", cell.context);
  if (takes.empty()) where += ", " + cell.sampling;
  print_line(fmt::format("{} on {}{}: {}", checked.model, checked.device, where,
                         !checked.checked           ? "not checked here"
                         : checked.problems.empty() ? "current"
                                                    : "stale"));
  for (const tuner::TableProblem& problem : checked.problems) print_line("  " + problem.message);
  for (const std::string& site : checked.fallbacks) print_line("  " + site + " has no entry");
  if (const auto& measured = checked.measured) {
    print_line(fmt::format("  run {}: {} against the {} plan, {}", measured->run,
                           speedup(measured->speedup), checked.baseline, text(measured->verdict)));
    if (!measured->message.empty()) print_line("  " + measured->message);
  }
}

}  // namespace

void print_table_check(const tuner::TableCheck& check, bool as_json) {
  if (as_json) {
    sdk::Json json = results::json_of(check);
    json.emplace("passed", check.gate == tuner::Gate::kPassed);
    return print_json(json);
  }
  for (const tuner::CheckedCell& cell : check.cells) print_checked(cell);
}

void print_table_diff(const results::TableDiff& diff, bool as_json) {
  if (as_json) return print_json(results::json_of(diff));
  std::string last_heading;
  for (const results::EntryChange& change : diff.changes) {
    const std::string heading = fmt::format(
        "{} on {}, {}", change.model, change.device,
        change.fallback ? "fallbacks"
                        : fmt::format("{}, batch {}, context {}, {}", change.phase,
                                      text(change.batch), text(change.context), change.sampling));
    if (std::exchange(last_heading, heading) != heading) print_line(heading);
    print_line(fmt::format("  {}: {}", change.site, change.why));
  }
  print_line(fmt::format("{} changed, {} unchanged", diff.changes.size(), diff.unchanged));
}

}  // namespace abba::cli
