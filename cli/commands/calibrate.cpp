#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"

namespace abba::cli {
namespace {

ExitStatus run_calibrate(const Arguments& arguments) {
  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  tuner::Host host = terminal_host();
  const results::RunReport report =
      tuner::calibrate(host, database,
                       {.worker = worker_of(arguments),
                        .cell = cell_of(arguments),
                        .plan = arguments.text("plan"),
                        .comparisons = arguments.get<int64_t>("comparisons"),
                        .rules = measuring_rules_of(arguments),
                        .settings = settings_of(arguments.values)});
  print_run(report, arguments.flag("json"));
  return kFine;
}

}  // namespace

Command calibrate_command() {
  const Options own = {
      {"--comparisons", Type::kCount, "N", "How many A/A comparisons to make", "10", 1},
      {"--plan", Type::kText, "NAME_OR_FILE", "The plan on both sides", "default"}};
  return {"calibrate", "Measure this machine's noise, and the time needed to resolve a change",
          "abba calibrate --comparisons 30",
          own + cell_options() + worker_option() + measuring_options("0.5%") + worker_options() +
              store_options(),
          run_calibrate};
}

}  // namespace abba::cli
