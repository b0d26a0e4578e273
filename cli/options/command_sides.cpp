#include "cli/options/command_sides.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/options/objective.hpp"
#include "cli/options/shared_options.hpp"
#include "cli/print/text.hpp"
#include "tuner/jobs/command_figures.hpp"

namespace abba::cli {
namespace {

using tuner::CommandCell;
using tuner::CommandWorkers;
using Words = std::vector<std::string>;

constexpr const char* kWallTimeNote =
    "the figure is the wall time, as the command reports no time of its own";

std::string option_named(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

Options figure_option() {
  return {{"--figure", Type::kText, "NAME",
           "Take only this of a command's figures; may be repeated", "", 0, Arity::kRepeated}};
}

// A first run that fails says which command it was.
CommandWorkers start(tuner::Host& host, const Arguments& arguments, const tuner::Space& space,
                     const sdk::Cell& cell, const std::string& label,
                     tuner::CommandOptions options = {}) {
  options.timeouts = {arguments.get<double>("timeout"), arguments.get<double>("setup_timeout")};
  options.device_hint = device_hint_of(arguments);
  options.fresh = arguments.given.contains("fresh") && arguments.flag("fresh");
  if (arguments.flag("verbose")) {
    options.on_log_line = [](const std::string& line) { progress("command: " + line); };
  }
  try {
    return tuner::command_workers(host, space, cell, options);
  } catch (const tuner::Fault& fault) {
    throw tuner::Fault(fault.objection().status, fmt::format("{}: {}", label, fault.what()),
                       fault.refusal());
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", label, error.what()));
  }
}

bool fell_to_wall_time(const tuner::Space& space, const CommandWorkers& workers) {
  using Kind = tuner::Source::Kind;
  return space.figure_from.kind == Kind::kAuto && workers.format == Kind::kWallTime;
}

tuner::Space space_without_command(const Arguments& arguments) {
  const auto source = [&](const char* key, const auto& parse) {
    try {
      return parse(arguments.text(key));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{} {}", option_named(key), error.what()));
    }
  };
  tuner::Space space{.name = "command"};
  space.figure_from = source("figure_from", tuner::parse_figure_source);
  if (!arguments.text("bits_from").empty()) {
    space.bits_from = source("bits_from", tuner::parse_bits_source);
  }
  if (const std::string better = arguments.text("better"); !better.empty()) {
    space.better = better == "higher" ? tuner::Better::kHigher : tuner::Better::kLower;
  }
  const std::string objection = objection_to(space.better, space.figure_from);
  if (!objection.empty()) throw std::invalid_argument("--better " + objection);
  return space;
}

}  // namespace

Options command_options() {
  return Options{
             {"--command-a", Type::kText, "CMD", "The base, a shell command that is timed"},
             {"--command-b", Type::kText, "CMD", "The candidate, likewise"},
             {"--figure-from", Type::kText, "SOURCE",
              "A harness such as llama-bench, or wall-time, json:POINTER or regex:PATTERN", "auto"},
             {"--better", Type::kText, "higher|lower", "For a figure from json: or regex:"},
             {"--bits-from", Type::kText, "SOURCE",
              "A command's result: file:PATH, json:POINTER or regex:PATTERN"}} +
         figure_option();
}

Options space_options() {
  return Options{{"--space", Type::kText, "FILE", "A command and its parameters"}} +
         figure_option();
}

std::vector<Rule> command_rules() {
  return {{"--command-a",
           Rule::Kind::kExcludes,
           {"base", "--worker", "--worker-a", "--worker-b", "--plan-a", "--plan-b", "--take-turns",
            "--model", "--phase", "--batch", "--context", "--sampling"}},
          {"--command-a", Rule::Kind::kNeeds, {"--command-b"}},
          {"--command-b", Rule::Kind::kNeeds, {"--command-a"}}};
}

void use_commands(tuner::Host& host, const Arguments& arguments, tuner::CompareRequest& request) {
  tuner::Space space = space_without_command(arguments);
  const auto shared_runs = std::make_shared<tuner::SharedRuns>();
  tuner::CommandOptions options{.shared_runs = shared_runs};
  const auto side = [&](const char* key, results::Side which) {
    space.command = {{tuner::Template::literal(arguments.text(key))}, /*shell=*/true};
    options.side = which;
    CommandWorkers workers =
        start(host, arguments, space, request.cells.at(0), option_named(key), options);
    workers.source.name = arguments.text(key);
    return workers;
  };
  const CommandWorkers a = side("command_a", results::Side::kA);
  for (const CommandCell& cell : a.cells) {
    if (cell.figure.seconds) options.units[cell.name()] = cell.figure.unit;
  }
  const CommandWorkers b = side("command_b", results::Side::kB);
  tuner::compare_commands(a, b, arguments.get<Words>("figure"), *shared_runs, request);
  if (fell_to_wall_time(space, a)) request.notes.emplace_back(kWallTimeNote);
}

SpaceCells space_cells_of(tuner::Host& host, const Arguments& arguments) {
  const std::string path = arguments.text("space");
  const tuner::Space space = tuner::read_space(path);
  if (!space.bits_from && arguments.text("bits") != "ignore") {
    throw std::invalid_argument(
        path + " has no 'bits_from', so exactness is unknown; --bits ignore tunes it unchecked");
  }
  const Words wanted = arguments.values.value("figures_left", arguments.get<Words>("figure"));
  const CommandWorkers workers = start(host, arguments, space, cell_of(arguments), path,
                                       {.for_tuning = true, .figures = wanted});
  if (fell_to_wall_time(space, workers)) progress(kWallTimeNote);
  if (const auto objective = objective_of(arguments, space, workers)) {
    return {workers.source, {objective->cell}, objective->limits};
  }
  SpaceCells result{workers.source};
  for (const CommandCell& cell : wanted_cells(wanted, workers.cells)) {
    if (cell.figure.failure.empty()) {
      result.cells.push_back(cell.cell);
    } else {
      progress(fmt::format("{} is left out: {}", cell.name(), cell.figure.failure));
    }
  }
  if (result.cells.empty()) throw std::runtime_error("the command gave none of those figures");
  return result;
}

}  // namespace abba::cli
