#include "tuner/jobs/tune.hpp"

#include <fmt/format.h>

#include <utility>

#include "cli/commands/kernel_profile.hpp"
#include "cli/options/command_sides.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/run.hpp"
#include "cli/print/text.hpp"
#include "results/reports/run_report.hpp"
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

// Finds the unfinished tune that agrees with the options typed, and takes the rest from it. Time
// limits may differ.
std::optional<int64_t> adopt_unfinished(results::Database& database, Arguments& arguments) {
  const Json wanted = arguments.values["resume"];
  Json typed = settings_of(arguments.given);
  for (const char* key : {"budget", "timeout", "setup_timeout"}) typed.erase(key);

  for (const Json& run : results::unfinished_tunes(database)) {
    if (wanted.is_number() && run["id"] != wanted) continue;
    Json merged = run["settings"];
    merged.update(typed);
    if (merged == run["settings"]) {
      arguments.values.update(merged);
      arguments.values.update(arguments.given);
      progress(fmt::format("resuming run {}", text(run["id"])));
      return run["id"].get<int64_t>();
    }
    if (wanted.is_number()) {
      throw std::invalid_argument(
          fmt::format("run {} was started with other options", text(wanted)));
    }
  }
  if (wanted.is_number()) {
    throw std::invalid_argument(
        fmt::format("run {} is not a tune that has stopped early", text(wanted)));
  }
  // So that a batch job can use one command line for its first attempt and for its retries.
  progress("no unfinished tune has these options, so this is a new run");
  return std::nullopt;
}

// A recording takes the place of the worker, and since it has no bits, implies --bits ignore.
tuner::WorkerSource replay_of(Arguments& arguments) {
  exclude(arguments, "--replay", {"worker", "model", "device"});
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
  return tuner::replay_source(std::move(recording), path.filename());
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
          .seed = arguments.get<uint64_t>("seed"),
          .strategy = tuner::guided_strategy,
          .settings = settings_of(arguments.values),
          .resume = resume,
          .may_start_anew = !arguments.values["resume"].is_number()};
}

// Each figure of the command is a cell, with a run of its own and an equal share of what is left of
// the budget. A run's settings list the figures from its own on, so that --resume finishes them
// all.
void tune_space(tuner::Host& host, results::Database& database, const Arguments& arguments,
                std::optional<int64_t> resume) {
  const auto [worker, cells] = space_cells_of(host, arguments);
  const double started = host.now() - host.worker_seconds;
  Json left = Json::array(), first, summaries = Json::array();
  for (const sdk::Cell& cell : cells) left.push_back(cell.extra["figure"]);
  for (const sdk::Cell& cell : cells) {
    tuner::TuneRequest request = request_of(arguments, worker, std::exchange(resume, {}));
    request.cell = cell;
    request.settings["figures_left"] = left;
    if (request.budget && cells.size() > 1) {
      const double rest = std::max(0.0, *request.budget - (host.now() - started));
      request.budget = rest / static_cast<double>(left.size());
    }
    left.erase(0);
    const int64_t run = tuner::tune(host, database, request);
    if (!arguments.flag("json")) {
      print_run(arguments, database, run);
      if (!left.empty()) print_line();
      continue;
    }
    const Json report = results::report(database, run);
    if (first.is_null()) first = report;
    Json& summary = summaries.emplace_back();
    for (const char* key : {"run", "cell", "plan", "speedup", "bit_exact", "tokens_per_second"}) {
      summary[key] = report[key];
    }
  }
  first["cells"] = summaries;
  if (arguments.flag("json")) print_json(first);
}

ExitStatus run_tune(const Arguments& typed) {
  results::Database database = open_database(typed, results::Database::Access::kWrite);
  Arguments arguments = typed;
  const std::optional<int64_t> resume =
      typed.given.contains("resume") ? adopt_unfinished(database, arguments) : std::nullopt;
  tuner::Host host = terminal_host();
  if (!arguments.text("space").empty()) {
    tune_space(host, database, arguments, resume);
    return kFine;
  }
  if (typed.given.contains("figure")) throw std::invalid_argument("--figure needs --space");
  const tuner::WorkerSource worker =
      arguments.text("replay").empty() ? worker_of(arguments) : replay_of(arguments);
  print_run(arguments, database,
            tuner::tune(host, database, request_of(arguments, worker, resume)));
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
      {"--fresh", Type::kFlag, "", "Ignore stored choices"},
      {"--site", Type::kText, "SITE", "Tune only this site; may be repeated", "", 0,
       Arity::kRepeated},
      {"--pin", Type::kText, "SITE=VARIANT", "Hold a site at a variant; may be repeated", "", 0,
       Arity::kRepeated},
      {"--max-variants", Type::kCount, "N", "Try at most this many challengers"},
      {"--resume", Type::kCount, "[RUN]",
       "Continue the newest unfinished tune with these options, or RUN", "", 1,
       Arity::kValueOptional}};
  return {"tune", "Find the fastest plan for a cell, and record it",
          "abba tune --model bonsai-27b --batch 1 --context 512 --budget 3m",
          cell_options() + worker_option() + space_options() + search + bits_option() +
              kernel_profile_option() + measuring_options("0.2%") + worker_options() +
              store_options(),
          run_tune};
}

}  // namespace abba::cli
