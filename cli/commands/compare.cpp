#include <fmt/format.h>

#include "cli/options/command_sides.hpp"
#include "cli/options/matrix.hpp"
#include "cli/options/output_file.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/receipt.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"
#include "tuner/git/build_refs.hpp"

namespace abba::cli {
namespace {

void refuse_any(const Arguments& arguments, std::initializer_list<const char*> names,
                std::string_view why) {
  for (const char* name : names) {
    if (!arguments.given.contains(Option{name}.key())) continue;
    throw std::invalid_argument(fmt::format("{} {}", name, why));
  }
}

void use_workers(const Arguments& arguments, tuner::CompareRequest& request) {
  const auto given = [&](const char* key) { return arguments.given.contains(key); };
  const auto side = [&](const char* key) {
    tuner::WorkerSource source = worker_of(arguments, given(key) ? key : "worker");
    source.own_process = true;
    return source;
  };
  request.worker_a = side("worker_a");
  if (given("worker_a") || given("worker_b")) {
    request.worker_b = side("worker_b");
  } else if (!given("plan_a") && !given("plan_b")) {
    throw std::invalid_argument(
        "name the sides with git refs, --plan-a and --plan-b, --worker-a and --worker-b, or "
        "--command-a and --command-b");
  } else {
    refuse_any(arguments, {"--take-turns"}, "needs two workers");
  }
}

tuner::BuildOptions build_options_of(const Arguments& arguments) {
  tuner::BuildOptions options{
      .cache = arguments.text("cache"),
      .database = arguments.text("db"),
      .receipt = arguments.text("markdown"),
      .device = arguments.text("device"),
      .device_hint = device_hint_of(arguments),
      .timeouts = {arguments.get<double>("timeout"), arguments.get<double>("setup_timeout")},
      .fresh = arguments.flag("fresh")};
  if (arguments.given.contains("config")) {
    options.project = tuner::read_project(arguments.text("config"));
  }
  if (arguments.flag("verbose")) options.on_log_line = progress;
  return options;
}

void use_refs(tuner::Host& host, const Arguments& arguments, tuner::CompareRequest& request) {
  refuse_any(arguments, {"--worker", "--worker-a", "--worker-b"},
             "cannot go with git refs, whose worker is in abba.json");
  const std::vector<tuner::BuiltRef> sides = tuner::build_refs(
      host, {arguments.text("base"), arguments.text("candidate")}, build_options_of(arguments));
  const auto use = [&](const tuner::BuiltRef& side, const char* key, std::string& plan) {
    request.notes.insert(request.notes.end(), side.notes.begin(), side.notes.end());
    const std::string what = arguments.given.contains(key) ? "the plan " + plan
                             : side.table.empty()          ? "its default plan"
                                                           : "its table " + side.table;
    request.notes.push_back(fmt::format("{} runs {}", side.worker.name, what));
    if (!arguments.given.contains(key)) plan = side.plan;
    return side.worker;
  };
  request.worker_a = use(sides[0], "plan_a", request.plan_a);
  request.worker_b = use(sides[1], "plan_b", request.plan_b);
  request.named_by_worker = true;
  for (sdk::Cell& cell : request.cells) cell = tuner::with_absolute_model(cell);
}

// Where --markdown goes: to a file, or in place of the usual output.
class Receipt {
 public:
  explicit Receipt(const Arguments& arguments)
      : printed_(arguments.flag("markdown")), file_(output_path(arguments, "markdown")) {
    if (printed_) refuse_any(arguments, {"--json"}, "needs a file after --markdown");
    if (file_.empty()) return;
    if (!file_.starts_with('-') &&
        tuner::Git(".").attempt({"rev-parse", "--verify", "--quiet", file_})) {
      throw std::invalid_argument(
          fmt::format("--markdown took the ref '{}' for its file; put it after the refs", file_));
    }
    // A bad path is then refused now, and a run that is killed leaves no earlier receipt.
    if (!std::filesystem::is_other(file_)) write(receipt_of_failure("the run did not finish", {}));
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

tuner::CompareOutcome measure(const Arguments& arguments, results::Database& database,
                              tuner::CompareRequest request) {
  tuner::Host host = terminal_host();
  if (arguments.given.contains("base")) use_refs(host, arguments, request);
  if (arguments.given.contains("command_a")) use_commands(host, arguments, request);
  return tuner::compare(host, database, request);
}

ExitStatus run_compare(const Arguments& arguments) {
  tuner::CompareRequest request{.plan_a = arguments.text("plan_a"),
                                .plan_b = arguments.text("plan_b"),
                                .bits = arguments.get<results::BitsPolicy>("bits"),
                                .rules = measuring_rules_of(arguments),
                                .settings = settings_of(arguments.values),
                                .cells = matrix_of(arguments),
                                .take_turns = arguments.flag("take_turns"),
                                .profile = true};
  const bool commands = arguments.given.contains("command_a");
  if (!arguments.given.contains("base")) {
    request.settings["candidate"] = nullptr;
    refuse_any(arguments, {"--config", "--cache", "--fresh"}, "needs git refs");
    if (!commands) use_workers(arguments, request);
  }
  const Receipt receipt(arguments);
  results::Database database = open_database(arguments, results::Database::Access::kWrite);

  tuner::CompareOutcome outcome;
  try {
    outcome = measure(arguments, database, std::move(request));
  } catch (const std::exception& error) {
    const auto* build = dynamic_cast<const tuner::BuildFailed*>(&error);
    receipt.write(receipt_of_failure(error.what(), build ? build->log_tail() : tuner::Words()));
    throw;
  }
  if (!receipt.printed()) print_run(outcome.report, arguments.flag("json"));
  receipt.write(receipt_of(outcome.report, arguments.get<results::BitsPolicy>("bits")));
  return exit_status_of(outcome);
}

}  // namespace

Command compare_command() {
  const Options own = {
      {"base", Type::kText, "BASE", "Side A, a git ref, built as abba.json says"},
      {"candidate", Type::kText, "CANDIDATE", "Side B, a git ref or . for the working tree",
       std::string(tuner::kWorkingTree)},
      {"--plan-a", Type::kText, "NAME_OR_FILE", "The base's plan, in place of a ref's table",
       "default"},
      {"--plan-b", Type::kText, "NAME_OR_FILE", "The candidate's plan", "default"},
      {"--worker-a", Type::kText, "CMD", "The base's worker, a shell command"},
      {"--worker-b", Type::kText, "CMD", "The candidate's worker, a shell command"},
      {"--config", Type::kText, "FILE", "Use this in place of each ref's abba.json"},
      {"--cache", Type::kText, "DIR", "A folder just for builds (default ~/.cache/abba/worktrees)"},
      {"--fresh", Type::kFlag, "", "Keep nothing of earlier builds of these refs"},
      {"--take-turns", Type::kFlag, "", "Never have both workers on the device at once"},
      {"--markdown", Type::kText, "[FILE]",
       "Print a receipt for a pull request, or write it to FILE", "", 0, Arity::kValueOptional}};
  return {.name = "compare",
          .summary = "Say whether B is faster than A, and has the same bits",
          .example = "abba compare main my-branch --batch 1,8 --markdown receipt.md",
          .options = own + command_options() + matrix_options() + worker_option() + bits_option() +
                     measuring_options("0.5%") + undecided_option() + worker_options() +
                     store_options(),
          .run = run_compare,
          .rules = command_rules()};
}

}  // namespace abba::cli
