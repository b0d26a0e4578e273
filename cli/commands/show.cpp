#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"

namespace abba::cli {
namespace {

ExitStatus run_show(const Arguments& arguments) {
  results::Database database = open_database(arguments, results::Database::Access::kRead);
  print_run(results::read_run(database, arguments.maybe<int64_t>("run")), arguments.flag("json"),
            view_of(arguments));
  return kFine;
}

}  // namespace

Command show_command() {
  const Options own = {{"run", Type::kCount, "RUN", "The run; by default, the newest", "", 1}};
  return {"show", "Print a recorded run", "abba show 12 --json",
          own + details_option() + store_options(), run_show};
}

}  // namespace abba::cli
