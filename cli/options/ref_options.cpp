#include "cli/options/ref_options.hpp"

#include <fmt/format.h>

#include "cli/options/matrix.hpp"
#include "cli/options/output_file.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/receipt.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

// Where --markdown goes: to a file, or in place of the usual output.
class Receipt {
 public:
  Receipt(const Arguments& arguments, std::string_view command)
      : printed_(arguments.flag("markdown")), file_(output_path(arguments, "markdown")) {
    if (printed_) refuse_any(arguments, {"--json"}, "needs a file after --markdown");
    if (file_.empty()) return;
    if (!file_.starts_with('-') &&
        tuner::Git(".").attempt({"rev-parse", "--verify", "--quiet", file_})) {
      throw std::invalid_argument(
          fmt::format("--markdown took the ref '{}' for its file; put it after the refs", file_));
    }
    // A bad path is then refused now, and a run that is killed leaves no earlier receipt.
    if (std::filesystem::is_other(file_)) return;
    write(receipt_of_failure(command, "the run did not finish", {}));
  }

  bool printed() const { return printed_; }
  void write(const std::string& markdown) const {
    if (printed_) fmt::print("{}", markdown);
    if (!file_.empty()) write_whole(file_, markdown);
  }

 private:
  bool printed_;
  std::string file_;
};

std::optional<tuner::Project> project_of(const Arguments& arguments) {
  if (!arguments.text("command").empty()) {
    tuner::Project project{.build = arguments.text("build"),
                           .plain = {arguments.text("command"), arguments.text("figure_from"),
                                     arguments.text("better"), arguments.text("bits_from")}};
    tuner::space_of(project.plain);  // Refuses it before anything is built.
    return project;
  }
  refuse_any(arguments, {"--figure-from", "--better", "--bits-from"},
             "requires --command; abba.json has a key of that name");
  if (arguments.text("config").empty()) return std::nullopt;
  return tuner::read_project(arguments.text("config"));
}

}  // namespace

Options ref_options() {
  return {
      {"--config", Type::kText, "FILE", "Use this in place of each ref's abba.json"},
      {"--command", Type::kText, "CMD", "Measure this shell command, in place of abba.json"},
      {"--build", Type::kText, "CMD", "With --command, the shell command that builds a ref"},
      {"--cache", Type::kText, "DIR", "A folder just for builds (default ~/.cache/abba/worktrees)"},
      {"--fresh", Type::kFlag, "", "Keep nothing of earlier builds of these refs"},
      {"--take-turns", Type::kFlag, "", "Never have both workers on the device at once"},
      {"--markdown", Type::kText, "[FILE]",
       "Print a receipt for a pull request, or write it to FILE", "", 0, Arity::kValueOptional}};
}

std::vector<Rule> ref_rules() {
  return {{"--command", Rule::Kind::kExcludes, {"--config"}},
          {"--build", Rule::Kind::kNeeds, {"--command"}}};
}

tuner::BuildOptions build_options_of(const Arguments& arguments) {
  const tuner::CommandOptions running = engine_options_of(arguments);
  return {.cache = arguments.text("cache"),
          .database = arguments.text("db"),
          .receipt = arguments.text("markdown"),
          .project = project_of(arguments),
          .device = arguments.text("device"),
          .timeouts = running.timeouts,
          .fresh = running.fresh,
          .on_log_line = running.on_log_line};
}

tuner::CommandOptions engine_options_of(const Arguments& arguments) {
  tuner::CommandOptions options{
      .timeouts = {arguments.get<double>("timeout"), arguments.get<double>("setup_timeout")},
      .device_hint = device_hint_of(arguments),
      .fresh = arguments.flag("fresh")};
  if (arguments.flag("verbose")) options.on_log_line = progress;
  return options;
}

tuner::CompareRequest comparison_of(const Arguments& arguments) {
  return {.bits = arguments.get<results::BitsPolicy>("bits"),
          .rules = measuring_rules_of(arguments),
          .cells = matrix_of(arguments),
          .take_turns = arguments.flag("take_turns"),
          .profile = true};
}

void refuse_any(const Arguments& arguments, std::initializer_list<const char*> names,
                std::string_view why) {
  for (const char* name : names) {
    if (!arguments.given.contains(Option{name}.key())) continue;
    throw std::invalid_argument(fmt::format("{} {}", name, why));
  }
}

ExitStatus run_with_receipt(const Arguments& arguments, std::string_view command,
                            const std::function<tuner::CompareOutcome()>& job) {
  const Receipt receipt(arguments, command);
  tuner::CompareOutcome outcome;
  try {
    outcome = job();
  } catch (const std::exception& error) {
    const auto* build = dynamic_cast<const tuner::BuildFailed*>(&error);
    receipt.write(
        receipt_of_failure(command, error.what(), build ? build->log_tail() : tuner::Words()));
    throw;
  }
  if (!receipt.printed()) print_run(outcome.report, arguments.flag("json"));
  receipt.write(receipt_of(outcome.report, arguments.get<results::BitsPolicy>("bits")));
  return exit_status_of(outcome);
}

}  // namespace abba::cli
