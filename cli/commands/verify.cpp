#include <algorithm>

#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"
#include "tuner/jobs/single_jobs.hpp"

namespace abba::cli {
namespace {

ExitStatus run_verify(const Arguments& arguments) {
  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  tuner::Host host = terminal_host();
  const int64_t run =
      tuner::verify(host, database, worker_of(arguments), settings_of(arguments.values));
  const Json checks = print_run(arguments, database, run)["checks"];
  const auto passed = [](const Json& check) { return check["passed"] == true; };
  if (std::all_of(checks.begin(), checks.end(), passed)) return kFine;
  complain("a variant failed its check");
  return kGateFailed;
}

}  // namespace

Command verify_command() {
  return {"verify", "Check every variant against its float64 reference and its promised bits",
          "abba verify --device cuda:0", worker_option() + worker_options() + store_options(),
          run_verify};
}

}  // namespace abba::cli
