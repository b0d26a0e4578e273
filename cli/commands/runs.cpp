#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"
#include "results/reports/run_report.hpp"

namespace abba::cli {
namespace {

ExitStatus run_runs(const Arguments& arguments) {
  results::Database database = open_database(arguments, results::Database::Access::kRead);
  const auto last = arguments.maybe<int64_t>("last");
  if (arguments.flag("json")) {
    print_json({{"runs", results::list_runs(database, last)}});
    return kFine;
  }
  std::vector<Row> rows{{"run", "started", "kind", "state", "model", "batch", "context", "device",
                         "speedup", "verdict", "tokens/s"}};
  results::for_each_run(database, last, [&](const Json& run) {
    rows.push_back({text(run["id"]), text(run["started"]).substr(0, sizeof "YYYY-MM-DDThh:mm" - 1),
                    text(run["kind"]), text(run["state"]),
                    text(run["model"]) + (run["seeded"] == true ? " (seeded)" : ""),
                    text(run["batch"]), text(run["context"]), text(run["device"]),
                    speedup(run["speedup"], run["low"], run["high"]), text(run["verdict"]),
                    number(run["tokens_per_second"], 1)});
  });
  print_table(rows);
  return kFine;
}

}  // namespace

Command runs_command() {
  const Options own = {{"--last", Type::kCount, "N", "List only the newest N", "", 1}};
  return {"runs", "List the recorded runs", "abba runs --last 10", own + store_options(), run_runs};
}

}  // namespace abba::cli
