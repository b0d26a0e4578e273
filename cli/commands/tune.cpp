#include "tuner/jobs/tune.hpp"

#include <fmt/format.h>

#include "cli/commands/kernel_profile.hpp"
#include "cli/options/command_sides.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"
#include "results/reports/json.hpp"
#include "tuner/search/guided_strategy.hpp"
#include "tuner/workers/replay_worker.hpp"

namespace abba::cli {
namespace {

sdk::Plan pins_of(const Arguments& arguments) {
  sdk::Plan pins;
  for (const auto& pin : arguments.get<std::vector<std::string>>("pin")) {
    const size_t equals = pin.find('=');
    if (equals == std::string::npos) {
      throw std::invalid_argument(fmt::format("--pin takes SITE=VARIANT, not '{}'", pin));
    }
    pins[pin.substr(0, equals)] = pin.substr(equals + 1);
  }
  return pins;
}

// A recording takes the place of the worker, and since it has no bits, implies --bits ignore.
tuner::WorkerSource replay_of(Arguments& arguments) {
  if (arguments.given.value("bits", "ignore") != "ignore") {
    throw std::invalid_argument("a recording has no bits to check; leave out --bits");
  }
  arguments.values["bits"] = "ignore";

  const std::filesystem::path path = arguments.text("replay");
  results::Recording recording = results::read_recording(path);
  if (recording.interrupted) {
    progress(fmt::format("{} breaks off after {} configurations; replaying those", path.string(),
                         recording.configurations.size()));
  }
  for (const std::string& notice : recording.notices) progress(path.string() + ": " + notice);
  const std::string objective = recording.objective;
  tuner::WorkerSource source = tuner::replay_source(std::move(recording), path.filename());
  if (!objective.empty()) {
    progress(fmt::format("{}: its objective is '{:.100}', but a replay goes by time", path.string(),
                         objective));
  }
  return source;
}

tuner::TuneRequest request_of(const Arguments& arguments, const tuner::WorkerSource& worker,
                              std::optional<int64_t> resume) {
  const tuner::MeasuringRules rules = measuring_rules_of(arguments);
  return {.worker = with_kernel_profile(arguments, worker),
          .cell = cell_of(arguments),
          .baseline = arguments.text("baseline"),
          .start = arguments.text("start"),
          .fresh = arguments.flag("fresh"),
          .sites = arguments.get<std::vector<std::string>>("site"),
          .pins = pins_of(arguments),
          .bits = arguments.get<results::BitsPolicy>("bits"),
          .budget = rules.budget,
          .max_variants = arguments.maybe<int64_t>("max_variants"),
          .threshold = rules.threshold,
          .patience = rules.patience,
          .sampling = rules.sampling,
          .seed = arguments.get<uint64_t>("seed"),
          .strategy = tuner::guided_strategy,
          .settings = settings_of(arguments.values),
          .resume = resume,
          .may_start_anew = !arguments.values["resume"].is_number()};
}

// The JSON is the report of the first figure's tune, with a summary of each.
void tune_space(tuner::Host& host, results::Database& database, const Arguments& arguments,
                std::optional<int64_t> resume) {
  const auto [worker, cells] = space_cells_of(host, arguments);
  const bool as_json = arguments.flag("json");
  Json whole;
  bool first = true;
  const auto print = [&](const results::RunReport& report) {
    const bool is_first = std::exchange(first, false);
    if (!as_json) {
      if (!is_first) print_line();
      return print_run(report, as_json);
    }
    if (is_first) whole = json_of(report);
    const auto& tune = std::get<results::TuneReport>(report.details);
    whole["cells"].push_back({{"run", report.run},
                              {"cell", results::json_of(report.subject.cell)},
                              {"plan", results::json_of(tune.plan)},
                              {"speedup", results::json_of(tune.speedup)},
                              {"bit_exact", results::json_of(tune.bit_exact)},
                              {"tokens_per_second", results::json_of(tune.tokens_per_second)}});
  };
  tuner::tune_figures(host, database, request_of(arguments, worker, resume), cells, print);
  if (as_json) print_json(whole);
}

ExitStatus run_tune(const Arguments& typed) {
  results::Database database = open_database(typed, results::Database::Access::kWrite);
  Arguments arguments = typed;
  const std::optional<int64_t> resume =
      typed.given.contains("resume")
          ? adopt_unfinished(results::unfinished_tunes(database), "tune", arguments)
          : std::nullopt;
  tuner::Host host = terminal_host();
  if (!arguments.text("space").empty()) {
    tune_space(host, database, arguments, resume);
    return kFine;
  }
  if (typed.given.contains("figure")) throw std::invalid_argument("--figure needs --space");
  const tuner::WorkerSource worker =
      arguments.text("replay").empty() ? worker_of(arguments) : replay_of(arguments);
  print_run(tuner::tune(host, database, request_of(arguments, worker, resume)),
            arguments.flag("json"));
  return kFine;
}

}  // namespace

Command tune_command() {
  const Options search = {
      {"--replay", Type::kText, "FILE",
       "Tune on a Kernel Tuner cache or T4 file, gzipped or not; implies --bits ignore"},
      {"--baseline", Type::kText, "NAME_OR_FILE",
       "The plan that speedup and bits are stated against", "default"},
      {"--start", Type::kText, "NAME_OR_FILE",
       "The plan to start from, in place of the last choice"},
      {"--fresh", Type::kFlag, "", "Ignore stored choices, and rebuild a space's commands"},
      {"--site", Type::kText, "SITE", "Tune only this site; may be repeated", "", 0,
       Arity::kRepeated},
      {"--pin", Type::kText, "SITE=VARIANT", "Hold a site at a variant; may be repeated", "", 0,
       Arity::kRepeated},
      {"--max-variants", Type::kCount, "N", "Try at most this many challengers"},
      {"--resume", Type::kCount, "[RUN]",
       "Continue the newest unfinished tune with these options, or RUN", "", 1,
       Arity::kValueOptional}};
  return {.name = "tune",
          .summary = "Find the fastest plan for a cell, and record it",
          .example = "abba tune --model bonsai-27b --batch 1 --context 512 --budget 3m",
          .options = cell_options() + worker_option() + space_options() + search + bits_option() +
                     kernel_profile_option() + measuring_options("0.2%") + worker_options() +
                     store_options(),
          .run = run_tune,
          .rules = {{"--replay", Rule::Kind::kExcludes, {"--worker", "--model", "--device"}},
                    {"--space", Rule::Kind::kExcludes, {"--worker", "--model", "--replay"}}}};
}

}  // namespace abba::cli
