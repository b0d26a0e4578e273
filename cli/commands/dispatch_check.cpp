#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"
#include "results/dispatch/dispatch_table.hpp"
#include "results/reports/run_report.hpp"
#include "tuner/jobs/table_check.hpp"

namespace abba::cli {
namespace {

Json report_of(const tuner::CheckedCell& cell) {
  Json problems = Json::array();
  for (const auto& [kind, site, variant, message] : cell.problems) {
    problems.push_back(
        {{"kind", kind}, {"site", site}, {"variant", variant}, {"message", message}});
  }
  return {{"device", cell.device},   {"model", cell.model},  {"cell", cell.cell},
          {"checked", cell.checked}, {"problems", problems}, {"fallbacks", cell.fallbacks},
          {"measured", nullptr}};
}

void print_entry(const Json& row) {
  const Json& cell = row["cell"];
  print_line(fmt::format("{} on {}, {}, batch {}, context {}, {}: {}", text(row["model"]),
                         text(row["device"]), text(cell["phase"]), text(cell["batch"]),
                         text(cell["context"]), text(cell["sampling"]),
                         row["checked"] == false   ? "not checked here"
                         : row["problems"].empty() ? "current"
                                                   : "stale"));
  for (const Json& problem : row["problems"]) print_line("  " + text(problem["message"]));
  for (const Json& site : row["fallbacks"]) print_line("  " + text(site) + " has no entry");
  if (const Json& measured = row["measured"]; !measured.is_null()) {
    print_line(fmt::format("  run {}: {} against the default, {}", text(measured["run"]),
                           speedup(measured["speedup"]), text(measured["verdict"])));
    if (measured["message"].is_string()) print_line("  " + text(measured["message"]));
  }
}

// The worst outcome so far, with its cause.
struct Verdict {
  ExitStatus status = kFine;
  std::string why;

  void add(ExitStatus other, const std::string& cause) {
    if (status == kFine || (status != kGateFailed && other == kGateFailed)) *this = {other, cause};
  }
};

void measure_table(const Arguments& arguments, tuner::Host& host, const tuner::TableCheck& check,
                   Json& rows, Verdict& verdict) {
  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  tuner::CompareRequest request{.worker_a = worker_of(arguments),
                                .plan_b = arguments.text("table"),
                                .rules = measuring_rules_of(arguments),
                                .settings = settings_of(arguments.values)};
  if (auto& budget = request.rules.budget) {
    *budget /=
        static_cast<double>(std::ranges::count(check.cells, true, &tuner::CheckedCell::checked));
  }
  for (size_t i = 0; i < check.cells.size(); ++i) {
    if (!check.cells[i].checked) continue;
    const tuner::CompareOutcome outcome = measure_table(host, database, check.cells[i], request);
    Json report = results::report(database, outcome.run);
    Json& measured = rows[i]["measured"];
    for (const char* key : {"run", "verdict", "speedup", "bit_exact"}) measured[key] = report[key];
    measured["message"] = outcome.why.empty() ? Json() : Json(outcome.why);
    if (outcome.gate == tuner::Gate::kPassed) continue;
    verdict.add(outcome.gate == tuner::Gate::kFailed ? kGateFailed : kCouldNotMeasure, outcome.why);
  }
}

ExitStatus run_dispatch_check(const Arguments& arguments) {
  const std::string path = arguments.text("table");
  if (path.empty()) {
    throw std::invalid_argument("name a table, as in `abba dispatch check table.json`");
  }
  const Json table = results::read_dispatch_table(path);
  tuner::Host host = terminal_host();
  const tuner::TableCheck check =
      tuner::check_table(host, worker_of(arguments), table, arguments.text("model"));

  Verdict verdict;
  Json rows = Json::array();
  for (const tuner::CheckedCell& cell : check.cells) {
    rows.push_back(report_of(cell));
    if (cell.problems.empty()) continue;
    verdict.add(kGateFailed, "the table is stale: " + cell.problems.front().message);
  }
  if (std::ranges::none_of(check.cells, &tuner::CheckedCell::checked)) {
    const std::string model = arguments.text("model");
    verdict.add(kCouldNotMeasure,
                fmt::format("nothing was checked: the table has no entry for {}{}, so every site "
                            "falls back to its default here",
                            model.empty() ? "" : model + " on ", check.device));
  }
  if (verdict.status == kFine && arguments.flag("measure")) {
    measure_table(arguments, host, check, rows, verdict);
  }

  if (arguments.flag("json")) {
    print_json({{"passed", verdict.status == kFine}, {"device", check.device}, {"cells", rows}});
  } else {
    for (const Json& row : rows) print_entry(row);
  }
  if (verdict.status != kFine) complain(path + ": " + verdict.why);
  return verdict.status;
}

}  // namespace

Command dispatch_check_command() {
  const Options own = {
      {"table", Type::kText, "TABLE", "A JSON table"},
      {"--measure", Type::kFlag, "", "Also compare each cell with the default plan, end to end"},
      {"--model", Type::kText, "NAME_OR_PATH",
       "Check only this model; by default all, found as their tunes found them"}};
  return {"check", "Fail if a table's kernels have changed since they were measured",
          "abba dispatch check table.json --measure",
          own + worker_option() + measuring_options("0.5%") + worker_options() + store_options(),
          run_dispatch_check};
}

}  // namespace abba::cli
