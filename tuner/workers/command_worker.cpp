#include "tuner/workers/command_worker.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "results/exchange/harnesses.hpp"
#include "results/store/command_tunes.hpp"
#include "tuner/workers/command_program.hpp"

namespace abba::tuner {
namespace {

using results::Figure;
using results::Status;
using Kind = Source::Kind;

constexpr const char* kWeights = "weights";

std::string workload_of(const Space& space, const std::string& figure) {
  return figure == kLoneFigure || figure == kWallTime ? space.name : space.name + '/' + figure;
}

// A dispatch table knows a cell only by its workload.
std::vector<const Figure*> figures_of(const CommandProgram& program, const sdk::Cell& cell) {
  std::vector<const Figure*> figures;
  for (const Figure& figure : program.first_run.figures) {
    const bool wanted = cell.extra.contains(kWeights)
                            ? cell.extra[kWeights].contains(figure.name)
                            : workload_of(program.space, figure.name) == cell.model;
    if (wanted) figures.push_back(&figure);
  }
  if (!figures.empty()) return figures;
  throw sdk::Failure(
      sdk::FailureKind::kInvalidInput,
      fmt::format("the command has no figure '{}'",
                  cell.extra.contains("figure") ? results::text_or_empty(cell.extra["figure"])
                                                : cell.model));
}

// Google Benchmark can run just the benchmarks that are wanted. Empty stands for all. The single
// runs of a tune serve all of its figures, but a pair of settings is seldom of use to another one.
std::vector<std::string> benchmarks_to_run(const CommandProgram& program, const sdk::Cell& cell,
                                           bool single_run) {
  std::vector<std::string> names;
  if (program.space.figure_from.kind != Kind::kGoogleBenchmark) return names;
  if (!single_run || cell.extra.contains(kWeights)) {
    for (const Figure* figure : figures_of(program, cell)) names.push_back(figure->given_name());
    return names;
  }
  for (const Figure& figure : program.first_run.figures) {
    if (std::ranges::count(program.options.figures, figure.name) > 0) {
      names.push_back(figure.given_name());
    }
  }
  return names;
}

std::string filter_for(const std::vector<std::string>& benchmarks) {
  std::string pattern;
  for (const std::string& benchmark : benchmarks) {
    pattern += pattern.empty() ? "^" : "|^";
    for (const char letter : benchmark) {
      if (std::string_view(R"(.[\()*+?{|^$)").find(letter) != std::string::npos) pattern += '\\';
      pattern += letter;
    }
    pattern += '$';
  }
  return pattern;
}

KeptRuns::Series series_of(const CommandProgram& program, const sdk::Cell& cell,
                           const std::string& variant, const std::string& rival) {
  return {cell.batch, cell.context, variant, rival,
          rival.empty() ? "" : filter_for(benchmarks_to_run(program, cell, false))};
}

// Google Benchmark's counters may have any name.
std::optional<results::Rate> rate_in(const CommandProgram& program, const Figure& figure) {
  if (program.space.figure_from.kind == Kind::kGoogleBenchmark) return std::nullopt;
  return results::rate_of(figure);
}

// The figure as its harness states it.
sdk::Metric stated(const CommandProgram& program, const Figure& figure) {
  const std::string name = std::string(results::kFigureMetric) + figure.name;
  if (const auto rate = rate_in(program, figure)) {
    return {name, figure.metrics.at(rate->metric), rate->unit, "higher"};
  }
  const Better better = program.space.better;
  const auto unit = program.options.units.find(figure.name);
  const std::string bare_unit = unit == program.options.units.end() ? figure.unit : unit->second;
  return {name, figure.seconds.value_or(0),
          better == Better::kUnsaid ? results::kTimeUnit : bare_unit,
          better == Better::kHigher ? "higher" : "lower"};
}

class CommandWorker final : public sdk::Worker {
 public:
  enum class Runs { kKept, kOwn };

  CommandWorker(std::shared_ptr<CommandProgram> program, Runs runs)
      : program_(std::move(program)), space_(program_->space), runs_(runs) {}

  sdk::Description describe(const sdk::Cell& cell) override {
    const Figure& figure = *figures_of(*program_, cell).front();
    sdk::Description description{.workload = cell.model,
                                 .environment = program_->first_run.environment};
    sdk::Environment& environment = description.environment;
    if (!space_.device.empty()) environment["device"] = space_.device;
    environment.emplace("device", base::host_name());
    environment["figure_from"] = space_.figure_from.spelling();
    if (!space_.takes.empty()) environment["takes"] = fmt::to_string(fmt::join(space_.takes, ","));
    if (cell.extra.contains(kWeights)) {
      environment["better"] = "lower";
    } else if (const auto rate = rate_in(*program_, figure)) {
      environment["unit"] = rate->unit;
      environment["work"] = fmt::to_string(rate->work);
    } else if (space_.better != Better::kUnsaid) {
      environment["better"] = direction();
      if (const std::string unit = stated(*program_, figure).unit; !unit.empty()) {
        environment["unit"] = unit;
      }
    }
    if (!space_.parameters.empty()) description.sites.push_back(site());
    return description;
  }

  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    figures_of(*program_, cell);
    CommandSetting setting = program_->setting(program_->variant_in(plan), cell);
    settings_.emplace(++last_handle_, std::move(setting));
    return {last_handle_};
  }

  sdk::Timing run(sdk::Handle handle) override {
    const sdk::Cell& cell = settings_.at(handle).cell;
    const auto& shared = program_->options.shared_runs;
    if (!shared) return timing_in(next_run(handle, Use::kTiming), cell);
    const results::Side side = program_->options.side;
    if (auto kept = shared->take(side, figures_of(*program_, cell).front()->name)) return *kept;
    try {
      const CommandRun run = next_run(handle, Use::kTiming);
      for (const Figure& figure : run.figures) {
        if (figure.seconds) shared->keep(side, figure.name, timing_of(figure));
      }
      return timing_in(run, cell);
    } catch (const Fault&) {
      shared->forget();
      throw;
    }
  }

  sdk::Verification verify(sdk::Handle handle) override {
    if (!space_.bits_from) throw unsupported("verify");
    CommandRun run = next_run(handle, Use::kBits);
    if (run.wrote_nothing) {
      // Two writes can fall within one tick of a file system's clock.
      std::this_thread::sleep_for(std::chrono::seconds(1));
      run = program_->run(settings_.at(handle), /*with_bits=*/true);
    }
    if (run.verification) return *run.verification;
    throw Fault(run.fault ? *run.fault : run.bits_fault.value());
  }

  void release(sdk::Handle handle) override { settings_.erase(handle); }

 private:
  enum class Use { kTiming, kBits };

  const char* direction() const { return space_.better == Better::kHigher ? "higher" : "lower"; }

  CommandRun next_run(sdk::Handle handle, Use use) {
    CommandSetting setting = settings_.at(handle);
    // The sides of a comparison are prepared together.
    std::string rival;
    for (const auto& [other, its] : settings_) {
      if (other != handle && use == Use::kTiming) rival = its.variant;
    }
    const bool single_run = runs_ == Runs::kKept && rival.empty();
    const std::string filter = filter_for(benchmarks_to_run(*program_, setting.cell, single_run));
    if (!filter.empty()) setting.execution.surroundings.variables["BENCHMARK_FILTER"] = filter;
    const auto start = [&] { return program_->run(setting, single_run || use == Use::kBits); };
    if (runs_ == Runs::kOwn) return start();
    // No workload starts with a line feed.
    const std::string reader = (use == Use::kBits ? "\nbits of " : "") + setting.cell.model;
    return program_->kept.next(series_of(*program_, setting.cell, setting.variant, rival), reader,
                               start);
  }

  sdk::Timing timing_of(const Figure& figure) const {
    const double value = figure.seconds.value_or(0);
    sdk::Timing timing{space_.better == Better::kHigher ? 1 / value : value};
    const sdk::Metric own = stated(*program_, figure);
    if (space_.better != Better::kUnsaid) {
      timing.metrics = {{"figure", value, own.unit, own.direction}};
    } else if (const auto rate = rate_in(*program_, figure)) {
      if (figure.metrics.contains("tokens")) timing.tokens = std::llround(rate->work);
      timing.metrics = {{rate->metric, own.value, own.unit, own.direction}};
    }
    return timing;
  }

  // With weights, the cost is the weighted geometric mean of the figures' costs.
  sdk::Timing timing_in(const CommandRun& run, const sdk::Cell& cell) const {
    if (run.fault) throw Fault(*run.fault);
    const bool weighted = cell.extra.contains(kWeights);
    sdk::Timing timing{1};
    for (const Figure* wanted : figures_of(*program_, cell)) {
      const auto own = std::ranges::find(run.figures, wanted->name, &Figure::name);
      if (own == run.figures.end() || !own->seconds) {
        throw Fault(Status::kFailed,
                    fmt::format("the command gave no figure '{}': {}", wanted->name,
                                own == run.figures.end() ? "it is missing" : own->failure));
      }
      if (weighted) {
        const auto weight = cell.extra[kWeights][own->name].get<double>();
        timing.seconds *= std::pow(timing_of(*own).seconds, weight);
      } else {
        timing = timing_of(*own);
      }
      if (program_->options.for_tuning) timing.metrics.push_back(stated(*program_, *own));
    }
    return timing;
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

  std::shared_ptr<CommandProgram> program_;
  const Space& space_;
  Runs runs_;
  std::map<sdk::Handle, CommandSetting> settings_;
  sdk::Handle last_handle_ = 0;
};

class ProgramForTuning final : public TunedCommand {
 public:
  explicit ProgramForTuning(std::shared_ptr<CommandProgram> program)
      : program_(std::move(program)) {}

  double seconds_for(const sdk::Cell& cell, const std::string& variant, const std::string& rival,
                     int64_t runs) const override {
    const int64_t kept =
        program_->kept.unread(series_of(*program_, cell, variant, rival), cell.model);
    double seconds = program_->seconds_of_a_run(variant);
    if (const size_t some = benchmarks_to_run(*program_, cell, rival.empty()).size();
        some > 0 && !rival.empty() && program_->options.figures.empty()) {
      seconds *=
          static_cast<double>(some) / static_cast<double>(program_->first_run.figures.size());
    }
    return static_cast<double>(std::max<int64_t>(runs - kept, 0)) * seconds;
  }

  std::string command_line(const sdk::Cell& cell, const std::string& variant) const override {
    return program_->command_line(program_->setting(variant, cell));
  }

  int64_t starts() const override { return program_->starts(); }

  std::unique_ptr<sdk::Worker> start_unshared() const override {
    return std::make_unique<CommandWorker>(program_, CommandWorker::Runs::kOwn);
  }

 private:
  std::shared_ptr<CommandProgram> program_;
};

}  // namespace

CommandWorkers command_workers(Host& host, Space space, const sdk::Cell& base,
                               const CommandOptions& options) {
  const auto program = std::make_shared<CommandProgram>(host, std::move(space), options);
  host.take_turn(options.device_hint);
  const double started = host.now();
  const size_t first_setting = program->space.default_combination;
  program->discover(base);
  host.worker_seconds += host.now() - started;
  for (const std::string& notice : program->first_run.notices) {
    host.say("in the command's output, " + notice);
  }

  const Kind format = program->space.figure_from.kind;
  const auto runs = options.for_tuning ? CommandWorker::Runs::kKept : CommandWorker::Runs::kOwn;
  CommandWorkers workers{
      {program->space.name, [=] { return std::make_unique<CommandWorker>(program, runs); },
       options.device_hint},
      format};
  workers.source.runs_afresh = true;
  workers.source.averages_iterations =
      format != Kind::kWallTime && !program->space.figure_from.is_bare_number();
  if (options.for_tuning) workers.source.command = std::make_shared<ProgramForTuning>(program);
  workers.default_failed = program->space.default_combination != first_setting;
  workers.breaks_off = program->first_run.breaks_off;
  for (const Figure& figure : program->first_run.figures) {
    sdk::Cell cell = base;
    cell.model = workload_of(program->space, figure.name);
    cell.extra["figure"] = figure.name;
    if (format == Kind::kLlamaBench) {
      cell.phase = figure.parameters.value("n_gen", sdk::Json(0)) == 0 ? "prefill" : "decode";
    } else if (format == Kind::kLlamaBatchedBench) {
      cell.phase = figure.given_name().ends_with("S_PP") ? "prefill" : "decode";
    }
    workers.cells.push_back({figure, cell, stated(*program, figure)});
  }
  return workers;
}

sdk::Cell weighted_cell(const CommandWorkers& workers, sdk::Cell base,
                        const std::map<std::string, double>& weights) {
  double sum = 0;
  for (const auto& [figure, weight] : weights) sum += weight;
  std::vector<std::string> names;
  for (const auto& [figure, weight] : weights) {
    base.extra[kWeights][figure] = weight / sum;
    if (weight > 0) names.push_back(figure);
  }
  base.model = workers.source.name;
  base.extra["figure"] = fmt::to_string(fmt::join(names, " and "));
  return base;
}

}  // namespace abba::tuner
