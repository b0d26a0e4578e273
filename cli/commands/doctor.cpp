#include "tuner/jobs/doctor/doctor.hpp"

#include <fmt/format.h>

#include "base/run_child.hpp"
#include "cli/commands/kernel_profile.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"
#include "tuner/workers/kernel_log.hpp"

namespace abba::cli {
namespace {

using tuner::Finding;
using Result = Finding::Result;

// `otherwise` is the result if `look` throws.
Finding look_at(const std::string& name, Result otherwise, const auto& look) {
  try {
    return {name, Result::kOk, look()};
  } catch (const base::Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    return {name, otherwise, error.what()};
  }
}

Finding look_at_tool(const std::vector<std::string>& command, const std::string& needed_for) {
  Finding finding = look_at(command[0], Result::kAbsent, [&] {
    constexpr double kSeconds = 20;
    const base::RunResult tool = base::run_child(command, {.timeout = kSeconds});
    std::string said = base::join_lines(tool.errors + tool.output, "; ");
    if (!tool.succeeded()) throw std::runtime_error(fmt::format("it fails: {:.200}", said));
    return said;
  });
  if (finding.result != Result::kOk) finding.detail += "; " + needed_for;
  return finding;
}

std::string describe_database(const Arguments& arguments) {
  const std::filesystem::path path = std::filesystem::absolute(arguments.text("db"));
  const bool exists = std::filesystem::exists(path);
  if (access(path.parent_path().c_str(), W_OK) != 0 ||
      (exists && access(path.c_str(), W_OK) != 0)) {
    throw std::runtime_error("cannot write to " + path.string());
  }
  if (!exists) return path.string() + " will be made";
  results::Database database = open_database(arguments, results::Database::Access::kRead);
  return fmt::format("{} has {} runs", path.string(), results::count_runs(database));
}

tuner::Findings check_machine(const Arguments& arguments) {
  return {look_at("database", Result::kFailed, [&] { return describe_database(arguments); }),
          look_at_tool({"nvidia-smi", "--query-gpu=name,driver_version,memory.used",
                        "--format=csv,noheader"},
                       "there seems to be no GPU"),
          look_at("injection library", Result::kAbsent,
                  [] {
                    tuner::require_injection_library(injection_library());
                    return injection_library().string();
                  }),
          look_at_tool({"git", "--version"}, "comparing refs needs it"),
          look_at_tool({"sbatch", "--version"}, "a nightly on Slurm needs it")};
}

ExitStatus run_doctor(const Arguments& arguments) {
  tuner::DoctorRequest request{
      .command = {"/bin/sh", "-c", arguments.text("worker")},
      .cell = cell_of(arguments),
      .timeouts = {arguments.get<double>("timeout"), arguments.get<double>("setup_timeout")},
      .most_variants = arguments.get<int64_t>("max_variants")};
  if (arguments.flag("verbose")) {
    request.on_log_line = [](const std::string& line) { progress("worker: " + line); };
  }
  tuner::Findings findings;
  if (arguments.text("worker").empty()) {
    findings = check_machine(arguments);
    request.command = {sibling_program("abba-decode"), "--device", arguments.text("device")};
    std::ranges::copy(kernel_flags_of(arguments), std::back_inserter(request.command));
    request.device_hint = device_hint_of(arguments);
    if (request.cell.model.empty()) request.cell.model = "bonsai-mini";
    if (!arguments.given.contains("max_variants")) request.most_variants = 0;
  }
  tuner::Host host = terminal_host();
  for (Finding& finding : tuner::check_worker(host, request))
    findings.push_back(std::move(finding));

  const bool passed = std::ranges::count(findings, Result::kFailed, &Finding::result) == 0;
  Json checks = Json::array();
  std::vector<Row> rows{{"check", "result", "detail"}};
  for (const auto& [name, result, detail] : findings) {
    checks.push_back({{"name", name}, {"result", result}, {"detail", detail}});
    rows.push_back({name, result == Result::kFailed ? "FAILED" : text(result), detail});
  }
  arguments.flag("json") ? print_json({{"passed", passed}, {"checks", checks}}) : print_table(rows);
  return passed ? kFine : kGateFailed;
}

}  // namespace

Command doctor_command() {
  const Options own = {{"--max-variants", Type::kCount, "N",
                        "Run at most this many of a --worker's variants", "50"}};
  return {"doctor", "Say what this machine can do, or check a worker against the protocol",
          "abba doctor --worker 'python3 my_worker.py'",
          worker_option() + own + cell_options() + worker_options() + store_options(), run_doctor};
}

}  // namespace abba::cli
