#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"
#include "tuner/jobs/single_jobs.hpp"

namespace abba::cli {
namespace {

ExitStatus run_verify(const Arguments& arguments) {
  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  tuner::Host host = terminal_host();
  const tuner::VerifyOutcome outcome =
      tuner::verify(host, database, worker_of(arguments), settings_of(arguments.values));
  print_run(outcome.report, arguments.flag("json"));
  return exit_status_of(outcome);
}

}  // namespace

Command verify_command() {
  return {"verify", "Check every variant against its float64 reference and its promised bits",
          "abba verify --device cuda:0", worker_option() + worker_options() + store_options(),
          run_verify};
}

}  // namespace abba::cli
