#include <algorithm>

#include "cli/options/command_sides.hpp"
#include "cli/options/matrix.hpp"
#include "cli/options/ref_options.hpp"
#include "cli/options/shared_options.hpp"

namespace abba::cli {
namespace {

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
  } else if (!given("plan_a") && !given("plan_b") && !given("kernel")) {
    throw std::invalid_argument(
        "name the sides with git refs, --plan-a and --plan-b, --worker-a and --worker-b, or "
        "--command-a and --command-b");
  } else {
    refuse_any(arguments, {"--take-turns"}, "needs two workers");
  }
}

tuner::CompareOutcome measure(const Arguments& arguments, tuner::CompareRequest request) {
  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  tuner::Host host = terminal_host();
  std::vector<tuner::BuiltRef> sides;
  if (arguments.given.contains("base")) {
    sides = tuner::build_refs(host, {arguments.text("base"), arguments.text("candidate")},
                              build_options_of(arguments));
    request.plan_a = arguments.given.value("plan_a", "");
    request.plan_b = arguments.given.value("plan_b", "");
    tuner::compare_refs(host, sides[0], sides[1], engine_options_of(arguments),
                        arguments.get<tuner::Words>("figure"), request);
  }
  if (arguments.given.contains("command_a")) use_commands(host, arguments, request);
  return tuner::compare(host, database, request);
}

ExitStatus run_compare(const Arguments& arguments) {
  tuner::CompareRequest request = comparison_of(arguments);
  request.plan_a = arguments.text("plan_a");
  request.plan_b = plan_of(arguments, "plan_b");
  request.settings = settings_of(arguments.values);
  if (arguments.given.contains("base")) {
    refuse_any(arguments, {"--worker", "--worker-a", "--worker-b", "--kernel"},
               "cannot go with git refs, whose worker is in abba.json");
  } else {
    request.settings["candidate"] = nullptr;
    refuse_any(arguments, {"--config", "--cache", "--fresh", "--command"}, "needs git refs");
    if (!arguments.given.contains("command_a")) {
      refuse_any(arguments, {"--figure-from", "--better", "--bits-from", "--figure"},
                 "requires --command-a, or git refs and --command");
      use_workers(arguments, request);
    }
  }
  return run_with_receipt(arguments, "compare", [&] { return measure(arguments, request); });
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
      {"--worker-b", Type::kText, "CMD", "The candidate's worker, a shell command"}};
  std::vector<Rule> rules = command_rules();
  std::ranges::copy(ref_rules(), std::back_inserter(rules));
  rules.push_back({"--kernel", Rule::Kind::kExcludes, {"--command-a"}});
  return {.name = "compare",
          .summary = "Say whether B is faster than A, and has the same bits",
          .example = "abba compare main my-branch --batch 1,8 --markdown receipt.md",
          .options = own + ref_options() + command_options() + matrix_options() + worker_option() +
                     bits_option() + measuring_options("0.5%") + undecided_option() +
                     worker_options() + store_options(),
          .run = run_compare,
          .rules = rules};
}

}  // namespace abba::cli
