#include <fmt/format.h>

#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"
#include "dashboards/report.hpp"
#include "tuner/jobs/nightly/night.hpp"
#include "tuner/jobs/nightly/slurm_task.hpp"

namespace abba::cli {
namespace {

tuner::NightFile file_of(const Arguments& arguments) {
  if (arguments.text("file").empty()) throw std::invalid_argument("name a file; see --help");
  tuner::NightFile file = tuner::read_night_file(arguments.text("file"));
  if (const auto budget = arguments.maybe<double>("budget")) {
    file.as_typed["budget"] = file.budget = *budget;
  }
  if (arguments.given.contains("device")) {
    file.as_typed["devices"] = arguments.values["device"];
    file.devices = {};
  }
  for (const auto& word : arguments.get<std::vector<std::string>>("device")) {
    if (file.devices.add(word)) continue;
    throw std::invalid_argument(
        fmt::format("--device takes gpus, cpu, or one cuda:N each time, not '{:.100}'", word));
  }
  return file;
}

// A failure here must not hide what the night found.
bool refresh_report(const tuner::Host& host, results::Database& database,
                    const tuner::NightFile& file) {
  const std::filesystem::path folder =
      file.report.empty()
          ? std::filesystem::path(database.path()).replace_filename(dashboards::kDefaultFolder)
          : file.report;
  try {
    const dashboards::WrittenReport written =
        dashboards::write_report(database, folder, {.check_interrupt = base::check_interrupt});
    host.say("the dashboard is " + written.index.string());
    return true;
  } catch (const base::Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    complain(fmt::format("the night is recorded, but not its dashboard: {}", error.what()));
    return false;
  }
}

ExitStatus run_nightly(const Arguments& arguments) {
  tuner::Host host = terminal_host();
  if (arguments.flag("task")) {
    return tuner::run_slurm_task(host, arguments.text("file")) ? kFine : kCouldNotMeasure;
  }
  const tuner::NightRequest request{file_of(arguments),
                                    arguments.get<tuner::Executor>("executor"),
                                    arguments.flag("resume"),
                                    std::filesystem::read_symlink("/proc/self/exe"),
                                    sibling_program("abba-decode"),
                                    arguments.text("undecided") == "pass"};
  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  const tuner::NightOutcome night = tuner::run_night(host, database, request);
  print_run(night.report, arguments.flag("json"));
  const ExitStatus status = exit_status_of(night);
  const bool refreshed = refresh_report(host, database, request.file);
  return status == kFine && !refreshed ? kCouldNotMeasure : status;
}

}  // namespace

Command nightly_command() {
  const Options own = {
      {"file", Type::kText, "FILE", "The matrix, the budget and the reference"},
      {"--executor", Type::kText, "local|slurm", "Where the cells run", "local"},
      {"--resume", Type::kFlag, "", "Continue the newest night of this file, if it is unfinished"},
      {"--budget", Type::kDuration, "TIME", "In place of the file's budget"},
      {"--device", Type::kText, "DEVICE",
       "gpus, cpu or cuda:N, in place of the file's devices; may be repeated", "", 0,
       Arity::kRepeated},
      {"--task", Type::kFlag, "", "FILE is one task of a Slurm array; abba passes this itself"}};
  return {"nightly", "Tune a matrix of cells, and measure it against last night and a reference",
          "abba nightly nightly.json --executor slurm", own + undecided_option() + store_options(),
          run_nightly};
}

}  // namespace abba::cli
