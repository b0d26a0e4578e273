#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"
#include "tuner/jobs/user_kernels.hpp"

namespace abba::cli {
namespace {

ExitStatus run_verify(const Arguments& arguments) {
  const bool of_users = arguments.given.contains("kernel");
  Json settings = settings_of(arguments.values);
  for (const Option& option : cell_options()) {
    if (of_users) break;
    if (arguments.given.contains(option.key()))
      throw std::invalid_argument(option.name + " needs --kernel");
    settings.erase(option.key());
  }
  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  tuner::Host host = terminal_host();
  const tuner::VerifyOutcome outcome =
      of_users ? tuner::verify_kernels(host, database, worker_of(arguments), cell_of(arguments),
                                       settings)
               : tuner::verify(host, database, worker_of(arguments), settings);
  print_run(outcome.report, arguments.flag("json"));
  return exit_status_of(outcome);
}

}  // namespace

Command verify_command() {
  return {"verify", "Check every variant against its float64 reference and its promised bits",
          "abba verify --device cuda:0\n  abba verify --kernel my_norm.cu --model bonsai-8b",
          worker_option() + cell_options() + worker_options() + store_options(), run_verify};
}

}  // namespace abba::cli
