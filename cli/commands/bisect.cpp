#include "tuner/jobs/bisect/bisect.hpp"

#include "cli/options/command_sides.hpp"
#include "cli/options/matrix.hpp"
#include "cli/options/ref_options.hpp"
#include "cli/options/shared_options.hpp"
#include "tuner/jobs/bisect/commit_builds.hpp"

namespace abba::cli {
namespace {

tuner::CompareOutcome run_bisection(Arguments arguments) {
  results::Database database = open_database(arguments, results::Database::Access::kWrite);
  tuner::BisectRequest request;
  if (arguments.given.contains("resume")) {
    request.resume =
        adopt_unfinished(results::unfinished_bisections(database), "bisection", arguments);
  }
  if (arguments.text("good").empty()) {
    throw std::invalid_argument("name the good commit, as in `abba bisect v1.4 main`");
  }
  // A resumed run keeps its commits, though their branches may have moved.
  request.line = tuner::commit_line(".", arguments.text(request.resume ? "good_commit" : "good"),
                                    arguments.text(request.resume ? "bad_commit" : "bad"));
  request.comparison = comparison_of(arguments);
  request.comparison.plan_a = request.comparison.plan_b = arguments.text("plan");
  request.symptom = arguments.maybe<results::Symptom>("find");
  request.settings = settings_of(arguments.values);
  request.settings.erase("markdown");

  tuner::Host host = terminal_host();
  tuner::CommitBuilds builds(host, build_options_of(arguments), request.line.back().id);
  request.set_sides = [&](const tuner::Commit& a, const tuner::Commit& b,
                          tuner::CompareRequest& step) {
    const auto [earlier, later] = builds.build(a.id, b.id);
    tuner::compare_refs(host, earlier, later, engine_options_of(arguments),
                        arguments.get<tuner::Words>("figure"), step);
  };
  return tuner::bisect(host, database, request);
}

ExitStatus run_bisect(const Arguments& arguments) {
  return run_with_receipt(arguments, "bisect", [&] { return run_bisection(arguments); });
}

}  // namespace

Command bisect_command() {
  const Options own = {
      {"good", Type::kText, "GOOD", "A git ref from before the change"},
      {"bad", Type::kText, "BAD", "A later one", "HEAD"},
      {"--find", Type::kText, "slower|bits", "By default, what `compare GOOD BAD` objects to"},
      {"--plan", Type::kText, "NAME_OR_FILE", "Every commit's plan, in place of its table"},
      {"--resume", Type::kCount, "[RUN]",
       "Continue the newest unfinished bisection with these options, or RUN", "", 1,
       Arity::kValueOptional}};
  Options reading = command_options();
  std::erase_if(reading,
                [](const Option& option) { return option.name.starts_with("--command-"); });
  return {.name = "bisect",
          .summary = "Find the commit that is slower, or that changed the bits",
          .example = "abba bisect v1.4 main --markdown receipt.md",
          .options = own + ref_options() + reading + matrix_options() + bits_option() +
                     measuring_options("0.5%") + undecided_option() + worker_options() +
                     store_options(),
          .run = run_bisect,
          .rules = ref_rules()};
}

}  // namespace abba::cli
