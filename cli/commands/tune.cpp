#include "tuner/jobs/tune.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/kernel_profile.hpp"
#include "cli/options/command_sides.hpp"
#include "cli/options/matrix.hpp"
#include "cli/options/objective.hpp"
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
          .all_variants = arguments.flag("all_variants"),
          .threshold = rules.threshold,
          .patience = rules.patience,
          .sampling = rules.sampling,
          .seed = arguments.get<uint64_t>("seed"),
          .strategy = tuner::guided_strategy,
          .settings = settings_of(arguments.values),
          .resume = resume,
          .may_start_anew = !arguments.values["resume"].is_number(),
          .of_users_kernels = !kernel_flags_of(arguments).empty()};
}

// The JSON is the report of the first tune. With a space or several cells, it has a summary of
// each.
class TunePrinter {
 public:
  explicit TunePrinter(const Arguments& arguments)
      : as_json_(arguments.flag("json")), view_(view_of(arguments)) {}

  void add(const results::RunReport& report) {
    const bool is_first = cells_.empty();
    const auto& tune = std::get<results::TuneReport>(report.details);
    cells_.push_back({{"run", report.run},
                      {"cell", results::json_of(report.subject.cell)},
                      {"plan", results::json_of(tune.plan)},
                      {"speedup", results::json_of(tune.speedup)},
                      {"bit_exact", results::json_of(tune.bit_exact)},
                      {"tokens_per_second", results::json_of(tune.tokens_per_second)},
                      {"figure", results::json_of(tune.figure)},
                      {"command", results::json_of(tune.command)},
                      {"best_so_far", results::json_of(tune.best_so_far)}});
    if (as_json_) {
      if (is_first) whole_ = json_of(report);
      return;
    }
    if (!is_first) print_line();
    print_run(report, as_json_, view_);
  }

  void add_starts(int64_t starts) { starts_ += starts; }

  void finish() {
    if (!as_json_) {
      if (starts_ > 0) print_line(fmt::format("The command was started {} times.", starts_));
      return;
    }
    if (starts_ > 0) whole_["starts"] = starts_;
    if (starts_ > 0 || cells_.size() > 1) whole_["cells"] = cells_;
    print_json(whole_);
  }

 private:
  bool as_json_;
  View view_;
  Json whole_, cells_;
  int64_t starts_ = 0;
};

// Or several tunes would measure the same command, under different names.
void require_space_to_take(const std::vector<Arguments>& points) {
  const std::string path = points[0].text("space");
  for (const char* axis : {"batch", "context", "phase", "sampling"}) {
    const bool varies = std::ranges::any_of(points, [&](const Arguments& point) {
      return point.values[axis] != points[0].values[axis];
    });
    if (!varies || std::ranges::count(tuner::read_space(path).takes, axis) > 0) continue;
    throw std::invalid_argument(
        fmt::format("--{0} has several values, but {1} does not take {{{0}}}", axis, path));
  }
}

void tune_cell(tuner::Host& host, results::Database& database, Arguments arguments,
               std::optional<double> budget, TunePrinter& printer) {
  const std::optional<int64_t> resume =
      arguments.given.contains("resume")
          ? adopt_unfinished(results::unfinished_tunes(database), "tune", arguments)
          : std::nullopt;
  const auto request_for = [&](const tuner::WorkerSource& worker) {
    tuner::TuneRequest request = request_of(arguments, worker, resume);
    if (budget) request.budget = budget;
    return request;
  };
  if (!arguments.text("space").empty()) {
    const SpaceCells space = space_cells_of(host, arguments);
    tuner::TuneRequest request = request_for(space.worker);
    request.limits = space.limits;
    tuner::tune_figures(host, database, request, space.cells,
                        [&](const results::RunReport& report) { printer.add(report); });
    return printer.add_starts(space.worker.command->starts());
  }
  for (const char* key : {"figure", "weight", "limit"}) {
    if (!arguments.given.contains(key)) continue;
    throw std::invalid_argument(fmt::format("--{} needs --space", key));
  }
  const tuner::WorkerSource worker =
      arguments.text("replay").empty() ? worker_of(arguments) : replay_of(arguments);
  printer.add(tuner::tune(host, database, request_for(worker)));
}

ExitStatus run_tune(const Arguments& typed) {
  const std::vector<Arguments> points = matrix_points(typed);
  if (points.size() > 1 && typed.values["resume"].is_number()) {
    throw std::invalid_argument("--resume RUN continues one cell; leave out RUN to continue each");
  }
  if (!typed.text("space").empty()) require_space_to_take(points);
  results::Database database = open_database(typed, results::Database::Access::kWrite);
  tuner::Host host = terminal_host();
  if (typed.flag("details") || typed.flag("verbose")) host.detail = host.say;
  TunePrinter printer(typed);
  const double started = host.now();
  for (size_t i = 0; i < points.size(); ++i) {
    // Each cell gets an equal share of what is left.
    std::optional<double> budget = typed.maybe<double>("budget");
    if (budget && points.size() > 1) {
      const double rest = std::max(0.0, *budget - (host.now() - started));
      budget = rest / static_cast<double>(points.size() - i);
    }
    const tuner::ProgressPart part = tuner::ProgressPart::nth(host, i, points.size());
    tune_cell(host, database, points[i], budget, printer);
  }
  printer.finish();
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
      {"--all-variants", Type::kFlag, "", "Also try the variants that are skipped by default"},
      {"--resume", Type::kCount, "[RUN]",
       "Continue the newest unfinished tune with these options, or RUN", "", 1,
       Arity::kValueOptional}};
  return {.name = "tune",
          .summary = "Find the fastest plan for a cell, and record it",
          .example = "abba tune --model bonsai-27b --batch 1 --context 512 --budget 3m",
          .options = matrix_options() + worker_option() + space_options() + objective_options() +
                     search + bits_option() + kernel_profile_option() + measuring_options("0.2%") +
                     worker_options() + details_option() + store_options(),
          .run = run_tune,
          .rules = {
              {"--replay", Rule::Kind::kExcludes, {"--worker", "--kernel", "--model", "--device"}},
              {"--space", Rule::Kind::kExcludes, {"--worker", "--kernel", "--model", "--replay"}},
              {"--limit", Rule::Kind::kExcludes, {"--start", "--pin"}}}};
}

}  // namespace abba::cli
