#include "tuner/workers/command_worker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <unordered_map>

#include "tuner/workers/command_builds.hpp"
#include "tuner/workers/units.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;
using results::Figure;
using results::Status;
using Kind = Source::Kind;

// A command with its values filled in.
struct Instance {
  Execution execution;
  fs::path bits_file;
  std::string figure;
};

std::string filter_for(const std::string& benchmark) {
  std::string pattern = "^";
  for (const char letter : benchmark) {
    if (std::string_view(R"(.[\()*+?{|^$)").find(letter) != std::string::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern + '$';
}

auto usable(const CommandOutput& output, const char* what, const auto& read) {
  try {
    return read();
  } catch (const std::invalid_argument& error) {
    throw Fault(Status::kFailed, fmt::format("the command gave no {}: {}{}", what, error.what(),
                                             last_words(output)));
  }
}

// A program may pick its unit by the size of the number, as in 950 us and 1.15 ms.
void convert(Figure& figure, const std::string& unit) {
  if (!figure.seconds || figure.unit == unit) return;
  if (const std::optional<double> factor = conversion(figure.unit, unit)) {
    *figure.seconds *= *factor;
    return;
  }
  const auto in = [](const std::string& word) {
    return word.empty() ? "without a unit" : "in " + word;
  };
  figure.seconds.reset();
  figure.failure = fmt::format("it is {}, but was first printed {}", in(figure.unit), in(unit));
}

// What all the workers of a space share.
struct Program {
  Program(Host& its_host, Space its_space, CommandOptions its_options)
      : host(its_host),
        space(std::move(its_space)),
        options(std::move(its_options)),
        builds(space, options.fresh) {
    for (const Combination& one : space.combinations) places.emplace(space.name_of(one), &one);
  }

  Values values_of(const Combination& combination, const sdk::Cell& cell) const {
    Values values = space.values_of(combination);
    values.emplace("batch", std::to_string(cell.batch));
    values.emplace("context", std::to_string(cell.context));
    return values;
  }

  Instance instance(const Combination& combination, const sdk::Cell& cell) const {
    Values values = values_of(combination, cell);
    Execution execution{
        Execution::Role::kBuild, {}, {space.folder}, options.timeouts.setup, options.on_log_line};
    if (space.build) {
      values["build"] = builds.products(values, execution, space.name_of(combination), host);
    }
    execution.role = Execution::Role::kRun;
    execution.arguments = space.command.fill(values);
    execution.arguments.insert(execution.arguments.begin(), options.launcher.begin(),
                               options.launcher.end());
    execution.timeout = options.timeouts.run;
    auto& variables = execution.surroundings.variables;
    if (const Kind kind = space.figure_from.kind;
        kind == Kind::kAuto || kind == Kind::kGoogleBenchmark) {
      variables["BENCHMARK_FORMAT"] = "json";
      execution.offers_results_file = true;
    }
    for (const auto& [name, value] : space.environment) variables[name] = value.fill(values);
    Instance instance{execution};
    if (space.bits_from && space.bits_from->kind == Kind::kFile) {
      const std::string& path = space.bits_from->argument;
      instance.bits_file =
          space.folder / (space.parameters.empty() ? path : Template::parse(path).fill(values));
    }
    return instance;
  }

  results::FigureSet figures_in(const CommandOutput& output) const {
    results::FigureSet set =
        usable(output, "figure", [&] { return read_figures(space.figure_from, output); });
    for (Figure& figure : set.figures) {
      const auto unit = options.units.find(figure.name);
      if (unit != options.units.end()) convert(figure, unit->second);
    }
    return set;
  }

  std::string workload_of(const std::string& figure) const {
    return figure == kLoneFigure || figure == kWallTime ? space.name : space.name + '/' + figure;
  }

  // A dispatch table knows a cell only by its workload.
  const Figure& figure_of(const sdk::Cell& cell) const {
    for (const Figure& figure : first_run.figures) {
      if (workload_of(figure.name) == cell.model) return figure;
    }
    throw sdk::Failure(
        sdk::FailureKind::kInvalidInput,
        fmt::format("the command has no figure '{}'",
                    cell.extra.contains("figure") ? results::text_or_empty(cell.extra["figure"])
                                                  : cell.model));
  }

  Host& host;
  Space space;
  CommandOptions options;
  Builds builds;
  std::unordered_map<std::string, const Combination*> places;
  results::FigureSet first_run;
};

class CommandWorker final : public sdk::Worker {
 public:
  explicit CommandWorker(std::shared_ptr<const Program> program)
      : program_(std::move(program)), space_(program_->space) {}

  sdk::Description describe(const sdk::Cell& cell) override {
    sdk::Description description{.workload = program_->workload_of(program_->figure_of(cell).name),
                                 .environment = program_->first_run.environment};
    sdk::Environment& environment = description.environment;
    if (!space_.device.empty()) environment["device"] = space_.device;
    environment.emplace("device", base::host_name());
    environment["figure_from"] = space_.figure_from.spelling();
    if (space_.better != Better::kUnsaid) environment["better"] = direction();
    if (!space_.parameters.empty()) description.sites.push_back(site());
    return description;
  }

  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    const auto choice = plan.find(kCommandSite);
    Instance instance =
        program_->instance(choice == plan.end() ? space_.combinations[space_.default_combination]
                                                : *program_->places.at(choice->second),
                           cell);
    const Figure& figure = program_->figure_of(cell);
    instance.figure = figure.name;
    // Every cell runs the command for itself, so it need not run the other cells' benchmarks.
    if (space_.figure_from.kind == Kind::kGoogleBenchmark) {
      instance.execution.surroundings.variables["BENCHMARK_FILTER"] =
          filter_for(figure.given_name());
    }
    instances_.emplace(++last_handle_, std::move(instance));
    return {last_handle_};
  }

  sdk::Timing run(sdk::Handle handle) override {
    const Instance& instance = instances_.at(handle);
    const auto& shared = program_->options.shared_runs;
    if (!shared) return measure(instance);
    if (auto kept = shared->take(program_->options.side, instance.figure)) return *kept;
    try {
      return measure(instance);
    } catch (const Fault&) {
      shared->forget();
      throw;
    }
  }

  sdk::Verification verify(sdk::Handle handle) override {
    if (!space_.bits_from) throw unsupported("verify");
    const Instance& instance = instances_.at(handle);
    if (instance.bits_file.empty()) {
      const CommandOutput output = execute(instance.execution);
      const Source& source = *space_.bits_from;
      return {hash_of(usable(output, "bits", [&] { return read_field(source, output); }))};
    }
    if (!writes_bits(instance)) {
      // Two writes can fall within one tick of a file system's clock.
      std::this_thread::sleep_for(std::chrono::seconds(1));
      if (!writes_bits(instance)) {
        throw Fault(Status::kFailed,
                    fmt::format("the command gave no bits: it wrote nothing to '{}'",
                                instance.bits_file.string()));
      }
    }
    return {hash_of_file(instance.bits_file)};
  }

  void release(sdk::Handle handle) override { instances_.erase(handle); }

 private:
  const char* direction() const { return space_.better == Better::kHigher ? "higher" : "lower"; }

  std::string unit_of(const Figure& figure) const {
    const auto unit = program_->options.units.find(figure.name);
    return unit == program_->options.units.end() ? figure.unit : unit->second;
  }

  sdk::Timing timing_of(const Figure& figure) const {
    const double value = figure.seconds.value_or(0);
    sdk::Timing timing{space_.better == Better::kHigher ? 1 / value : value};
    if (space_.better != Better::kUnsaid)
      timing.metrics = {{"figure", value, unit_of(figure), direction()}};
    if (space_.figure_from.kind == Kind::kLlamaBench) {
      timing.tokens = std::llround(figure.metrics.at("tokens"));
      const double rate = figure.metrics.at("tokens_per_second");
      timing.metrics = {{"tokens_per_second", rate, "tokens/s", "higher"}};
    }
    return timing;
  }

  sdk::Timing measure(const Instance& instance) const {
    const std::vector<Figure> figures = program_->figures_in(execute(instance.execution)).figures;
    const CommandOptions& options = program_->options;
    for (const Figure& figure : figures) {
      if (!options.shared_runs || !figure.seconds) continue;
      options.shared_runs->keep(options.side, figure.name, timing_of(figure));
    }
    const auto own = std::ranges::find(figures, instance.figure, &Figure::name);
    if (own != figures.end() && own->seconds) return timing_of(*own);
    throw Fault(Status::kFailed,
                fmt::format("the command gave no figure '{}': {}", instance.figure,
                            own == figures.end() ? "it is missing" : own->failure));
  }

  // A file that an earlier run left must not pass for this one's, and is not ours to remove.
  static bool writes_bits(const Instance& instance) {
    std::error_code error;
    const fs::file_time_type before = fs::last_write_time(instance.bits_file, error);
    execute(instance.execution);
    return fs::last_write_time(instance.bits_file, error) != before &&
           fs::file_size(instance.bits_file, error) > 0 && !error;
  }

  // Of all that is run, with the placeholders left open.
  std::string fingerprint() const {
    Values open{{"build", "{build}"}, {"batch", "{batch}"}, {"context", "{context}"}};
    for (const Parameter& one : space_.parameters) open[one.name] = '{' + one.name + '}';
    sdk::Json recipe = {program_->builds.fingerprint(), space_.command.fill(open),
                        space_.build.fill(open), space_.figure_from.spelling(), direction()};
    for (const auto& [name, value] : space_.environment) recipe.push_back({name, value.fill(open)});
    return hash_of(base::to_text(recipe));
  }

  sdk::Site site() const {
    sdk::Site site{kCommandSite, space_.name_of(space_.combinations[space_.default_combination])};
    const std::string shared = fingerprint();
    site.variants.reserve(space_.combinations.size());
    for (const Combination& combination : space_.combinations) {
      sdk::Variant variant{.name = space_.name_of(combination), .fingerprint = shared};
      for (size_t i = 0; i < combination.size(); ++i) {
        variant.parameters[space_.parameters[i].name] = space_.parameters[i].values[combination[i]];
      }
      site.variants.push_back(std::move(variant));
    }
    return site;
  }

  std::shared_ptr<const Program> program_;
  const Space& space_;
  std::map<sdk::Handle, Instance> instances_;
  sdk::Handle last_handle_ = 0;
};

}  // namespace

CommandWorkers command_workers(Host& host, Space space, const sdk::Cell& base,
                               const CommandOptions& options) {
  const auto program = std::make_shared<Program>(host, std::move(space), options);
  host.take_turn(options.device_hint);
  const double started = host.now();
  const Combination& first = program->space.combinations[program->space.default_combination];
  const CommandOutput output = execute(program->instance(first, base).execution);
  host.worker_seconds += host.now() - started;
  Kind& format = program->space.figure_from.kind;
  if (format == Kind::kAuto) {
    try {
      format = recognize(output);
    } catch (const std::invalid_argument& error) {
      throw Fault(Status::kFailed, error.what(), sdk::FailureKind::kInvalidInput);
    }
  }
  program->first_run = program->figures_in(output);
  for (const std::string& notice : program->first_run.notices) {
    host.say("in the command's output, " + notice);
  }

  CommandWorkers workers{
      {program->space.name, [program] { return std::make_unique<CommandWorker>(program); },
       options.device_hint},
      format};
  workers.source.runs_afresh = true;
  workers.source.averages_iterations =
      format == Kind::kGoogleBenchmark || format == Kind::kLlamaBench;
  workers.breaks_off = program->first_run.breaks_off;
  for (const Figure& figure : program->first_run.figures) {
    if (figure.seconds) program->options.units.emplace(figure.name, figure.unit);
    sdk::Cell cell = base;
    cell.model = program->workload_of(figure.name);
    cell.extra["figure"] = figure.name;
    if (format == Kind::kLlamaBench) {
      cell.phase = figure.parameters.value("n_gen", sdk::Json(0)) == 0 ? "prefill" : "decode";
    }
    workers.cells.push_back({figure, cell});
  }
  const auto gave_value = [](const CommandCell& cell) { return cell.figure.failure.empty(); };
  if (std::ranges::any_of(workers.cells, gave_value)) return workers;
  throw Fault(Status::kFailed, "the command gave no figure: " + workers.cells[0].figure.failure);
}

}  // namespace abba::tuner
