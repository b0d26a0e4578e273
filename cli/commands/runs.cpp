#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"

namespace abba::cli {
namespace {

ExitStatus run_runs(const Arguments& arguments) {
  results::Database database = open_database(arguments, results::Database::Access::kRead);
  print_runs(results::list_runs(database, arguments.maybe<int64_t>("last")),
             arguments.flag("json"));
  return kFine;
}

}  // namespace

Command runs_command() {
  const Options own = {{"--last", Type::kCount, "N", "List only the newest N", "", 1}};
  return {"runs", "List the recorded runs", "abba runs --last 10", own + store_options(), run_runs};
}

}  // namespace abba::cli
