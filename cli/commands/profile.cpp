#include <fmt/format.h>

#include "cli/commands/kernel_profile.hpp"
#include "cli/options/output_file.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"
#include "results/reports/trace.hpp"
#include "tuner/jobs/profile.hpp"
#include "tuner/workers/injected_worker.hpp"

namespace abba::cli {
namespace {

tuner::ProgramProfileRequest program_of(const Arguments& arguments) {
  for (const auto& [key, value] : arguments.given.items()) {
    if (!std::set<std::string>({"db", "json", "trace", "stop_after", "verbose"}).contains(key)) {
      std::string name = key;
      std::ranges::replace(name, '_', '-');
      throw std::invalid_argument(fmt::format("--{} does not apply to a command after --", name));
    }
  }
  Json settings = settings_of(arguments.given);
  settings["command"] = arguments.passed;
  return {arguments.passed, injection_library(), arguments.maybe<double>("stop_after"), settings};
}

ExitStatus run_profile(const Arguments& arguments) {
  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  const std::string trace = output_path(arguments, "trace");
  // A program may run for long, and its trace cannot be asked for afterwards.
  if (!trace.empty() && !is_directory(std::filesystem::absolute(trace).parent_path())) {
    throw std::invalid_argument(fmt::format("cannot write '{}': there is no such folder", trace));
  }
  const auto report = [&](const results::RunReport& run) {
    print_run(run, arguments.flag("json"));
    if (trace.empty()) return;
    write_whole(trace, results::to_text(results::trace_of(database, run.run)) + '\n');
    progress("wrote " + trace + ", which Perfetto opens");
  };
  tuner::Host host = terminal_host();
  if (!arguments.passed.empty()) {
    tuner::profile_program(host, database, program_of(arguments), report);
  } else if (arguments.given.contains("stop_after")) {
    throw std::invalid_argument("--stop-after needs a command after --");
  } else {
    report(tuner::profile(host, database, with_kernel_profile(arguments, worker_of(arguments)),
                          cell_of(arguments), plan_of(arguments, "plan"),
                          settings_of(arguments.values)));
  }
  return kFine;
}

}  // namespace

std::filesystem::path injection_library() {
  return std::filesystem::path(sibling_program("../lib/libabba-inject.so")).lexically_normal();
}

Options kernel_profile_option() {
  return {{"--profile-kernels", Type::kFlag, "",
           "Record the CUDA kernels of a worker or command that does not report its own"}};
}

tuner::WorkerSource with_kernel_profile(const Arguments& arguments, tuner::WorkerSource worker) {
  if (!arguments.flag("profile_kernels")) return worker;
  return tuner::with_injection(std::move(worker), injection_library(), terminal_host().say);
}

Command profile_command() {
  const Options own = {
      {"--plan", Type::kText, "NAME_OR_FILE", "A plan's name, a dispatch table or a plan file",
       "default"},
      {"--trace", Type::kText, "FILE", "Write the timeline, for Perfetto"},
      {"--stop-after", Type::kDuration, "TIME", "End the command after this long, as in 30s"}};
  return {"profile",
          "Show where a step's time goes; with -- COMMAND, list any CUDA program's kernels",
          "abba profile --model bonsai-mini --plan table.json --trace step.json\n"
          "  abba profile -- python3 decode.py",
          own + cell_options() + worker_option() + kernel_profile_option() + worker_options() +
              store_options(),
          run_profile,
          "--"};
}

}  // namespace abba::cli
