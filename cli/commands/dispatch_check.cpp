#include "cli/options/ref_options.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/tables.hpp"

namespace abba::cli {
namespace {

ExitStatus run_dispatch_check(const Arguments& arguments) {
  const std::string path = arguments.text("table");
  if (path.empty()) {
    throw std::invalid_argument("name a table, as in `abba dispatch check table.json`");
  }
  const Json table = results::read_dispatch_table(path);
  tuner::Host host = terminal_host();
  const std::string space = arguments.text("space");
  const tuner::WorkerSource worker =
      space.empty()
          ? worker_of(arguments)
          : tuner::command_workers(host, tuner::read_space(space), {}, engine_options_of(arguments))
                .source;
  tuner::TableCheck check = tuner::check_table(host, worker, table, arguments.text("model"));
  if (check.gate == tuner::Gate::kPassed && arguments.flag("measure")) {
    results::Database database = open_database(arguments, results::Database::Access::kWrite);
    tuner::measure_table(host, database,
                         {.worker_a = worker,
                          .plan_b = path,
                          .rules = measuring_rules_of(arguments),
                          .settings = settings_of(arguments.values)},
                         check);
  }
  print_table_check(check, arguments.flag("json"));
  return exit_status_of({check.gate, path + ": " + check.why});
}

}  // namespace

Command dispatch_check_command() {
  const Options own = {
      {"table", Type::kText, "TABLE", "A JSON table"},
      {"--measure", Type::kFlag, "", "Also compare each cell with the default plan, end to end"},
      {"--space", Type::kText, "FILE",
       "The space that the table was tuned on, in place of a worker"},
      {"--model", Type::kText, "NAME_OR_PATH",
       "Check only this model; by default all, found as their tunes found them"}};
  return {.name = "check",
          .summary = "Fail if a table's kernels have changed since they were measured",
          .example = "abba dispatch check table.json --measure",
          .options = own + worker_option() + measuring_options("0.5%") + undecided_option() +
                     worker_options() + store_options(),
          .run = run_dispatch_check,
          .rules = {{"--space", Rule::Kind::kExcludes, {"--worker", "--kernel"}}}};
}

}  // namespace abba::cli
