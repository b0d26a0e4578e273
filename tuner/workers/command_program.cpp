#include "tuner/workers/command_program.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/workers/units.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;
using results::Figure;
using results::Status;
using Kind = Source::Kind;

// A command that fails for every setting must not be tried with all of them.
constexpr size_t kMostTriesForADefault = 32;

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

fs::file_time_type last_written(const fs::path& file) {
  std::error_code error;
  return fs::last_write_time(file, error);
}

}  // namespace

CommandProgram::CommandProgram(Host& its_host, Space its_space, CommandOptions its_options)
    : host(its_host),
      space(std::move(its_space)),
      options(std::move(its_options)),
      builds(space, options.fresh, options.commit) {
  for (const Combination& one : space.combinations) combinations_.emplace(space.name_of(one), &one);
}

void CommandProgram::discover(const sdk::Cell& cell) {
  const size_t first = space.default_combination;
  const size_t tries = space.names_default || options.needs_its_default
                           ? 1
                           : std::min(space.combinations.size(), kMostTriesForADefault);
  std::vector<Fault> faults;
  for (size_t& at = space.default_combination; at < first + tries; ++at) {
    const std::string variant = variant_in({});
    try {
      discover_with(setting(variant, cell));
      if (!faults.empty()) {
        host.say(fmt::format("{} is the baseline, as the first setting that runs", variant));
      }
      return;
    } catch (const Fault& fault) {
      if (fault.refusal() || space.parameters.empty()) throw;
      kept.add({cell.batch, cell.context, variant}, {.fault = fault});
      faults.push_back(fault);
    }
  }
  const std::string others = tries == 1 ? "" : fmt::format(" and so did the next {}", tries - 1);
  throw Fault(faults[0].objection().status,
              fmt::format("the baseline {} failed{} ('default' names another): {}",
                          space.name_of(space.combinations[first]), others, faults[0].what()));
}

void CommandProgram::discover_with(const CommandSetting& setting) {
  const fs::file_time_type written_before = last_written(setting.bits_file);
  const CommandOutput output = start(setting);
  if (Kind& format = space.figure_from.kind; format == Kind::kAuto) {
    try {
      format = recognize(output);
    } catch (const std::invalid_argument& error) {
      throw Fault(Status::kFailed, error.what(), sdk::FailureKind::kInvalidInput);
    }
  }
  first_run = figures_in(output);
  if (std::ranges::none_of(first_run.figures,
                           [](const Figure& one) { return one.failure.empty(); })) {
    throw Fault(Status::kFailed, "the command gave no figure: " + first_run.figures[0].failure);
  }
  for (const Figure& figure : first_run.figures) {
    if (figure.seconds) options.units.emplace(figure.name, figure.unit);
  }
  if (!options.for_tuning) return;
  CommandRun run{first_run.figures};
  add_bits(setting, output, written_before, run);
  kept.add({setting.cell.batch, setting.cell.context, setting.variant}, std::move(run));
}

std::string CommandProgram::variant_in(const sdk::Plan& plan) const {
  const auto choice = plan.find(kCommandSite);
  return choice != plan.end() ? choice->second
                              : space.name_of(space.combinations[space.default_combination]);
}

CommandSetting CommandProgram::setting(const std::string& variant, const sdk::Cell& cell) {
  CommandSetting setting{
      variant,
      cell,
      space.values_of(*combinations_.at(variant)),
      {Execution::Role::kBuild, {}, {space.folder}, options.timeouts.setup, options.on_log_line}};
  Values& values = setting.values;
  Execution& execution = setting.execution;
  values.emplace("batch", std::to_string(cell.batch));
  values.emplace("context", std::to_string(cell.context));
  if (space.build) values["build"] = builds.products(values, execution, variant, host);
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
  if (space.bits_from && space.bits_from->kind == Kind::kFile) {
    const std::string& path = space.bits_from->argument;
    setting.bits_file =
        space.folder / (space.parameters.empty() ? path : Template::parse(path).fill(values));
  }
  return setting;
}

std::string CommandProgram::command_line(const CommandSetting& setting) const {
  std::string line;
  if (!space.folder.empty() && space.folder != fs::current_path()) {
    line = fmt::format("cd {} && ", shell_word(space.folder.string()));
  }
  for (const auto& [name, value] : space.environment) {
    line += fmt::format("export {}={} && ", name, shell_word(value.fill(setting.values)));
  }
  return line + space.command.as_typed(setting.values);
}

CommandOutput CommandProgram::start(const CommandSetting& setting) {
  Spent& own = spent_[setting.variant];
  ++all_.starts;
  ++own.starts;
  const double started = host.now();
  CommandOutput output = execute(setting.execution);
  const double seconds = host.now() - started;
  all_.seconds += seconds;
  own.seconds += seconds;
  return output;
}

double CommandProgram::seconds_of_a_run(const std::string& variant) const {
  const auto own = spent_.find(variant);
  const Spent& spent = own == spent_.end() ? all_ : own->second;
  return spent.seconds / static_cast<double>(spent.starts);
}

results::FigureSet CommandProgram::figures_in(const CommandOutput& output) const {
  results::FigureSet set =
      usable(output, "figure", [&] { return read_figures(space.figure_from, output); });
  for (Figure& figure : set.figures) {
    const auto unit = options.units.find(figure.name);
    if (unit != options.units.end()) convert(figure, unit->second);
  }
  return set;
}

CommandRun CommandProgram::run(const CommandSetting& setting, bool with_bits) {
  CommandRun run;
  try {
    const fs::file_time_type written_before = last_written(setting.bits_file);
    const CommandOutput output = start(setting);
    run.figures = figures_in(output).figures;
    for (Figure& figure : run.figures) figure.parameters = nullptr;  // They would be kept.
    if (with_bits) add_bits(setting, output, written_before, run);
  } catch (const Fault& fault) {
    run.fault = fault;
  }
  return run;
}

// A file that an earlier run left must not pass for this one's, and is not ours to remove.
void CommandProgram::add_bits(const CommandSetting& setting, const CommandOutput& output,
                              fs::file_time_type written_before, CommandRun& run) {
  if (!space.bits_from) return;
  const fs::path& file = setting.bits_file;
  std::error_code error;
  run.wrote_nothing = !file.empty() && (last_written(file) == written_before ||
                                        fs::file_size(file, error) == 0 || error);
  if (run.wrote_nothing) {
    run.bits_fault.emplace(
        Status::kFailed,
        fmt::format("the command gave no bits: it wrote nothing to '{}'", file.string()));
    return;
  }
  try {
    run.verification = verification_of(setting, output);
  } catch (const Fault& fault) {
    run.bits_fault = fault;
  }
}

Numbers CommandProgram::numbers_in(const CommandSetting& setting,
                                   const CommandOutput& output) const {
  return usable(output, "numbers", [&] {
    const Source& source = space.bits_from.value();
    if (source.kind == Kind::kFile) {
      return numbers_in_file(setting.bits_file, space.tolerance.value().raw_type);
    }
    const std::string text = read_field(source, output);
    return source.kind == Kind::kJson ? numbers_in_json(base::parse_json(text))
                                      : numbers_in_text(text);
  });
}

const Numbers& CommandProgram::reference_for(const CommandSetting& setting, const Numbers& own) {
  const std::pair key(setting.cell.batch, setting.cell.context);
  if (references_.contains(key)) return references_.at(key);
  const Tolerance& tolerance = space.tolerance.value();
  if (!tolerance.reference.empty()) {
    const std::string path = Template::parse(tolerance.reference).fill(setting.values);
    return references_[key] = numbers_in_file(space.folder / path, tolerance.raw_type);
  }
  if (setting.variant == variant_in({})) return references_[key] = own;
  const CommandSetting of_default = this->setting(variant_in({}), setting.cell);
  return references_[key] = numbers_in(of_default, start(of_default));
}

sdk::Verification CommandProgram::verification_of(const CommandSetting& setting,
                                                  const CommandOutput& output) {
  const auto field = [&] { return read_field(space.bits_from.value(), output); };
  sdk::Verification verification{setting.bits_file.empty() ? hash_of(usable(output, "bits", field))
                                                           : hash_of_file(setting.bits_file)};
  // In a comparison of two builds, each side's default would be its own reference.
  if (!space.tolerance || (!options.for_tuning && space.tolerance->reference.empty())) {
    return verification;
  }
  const Numbers own = numbers_in(setting, output);
  const Numbers& reference = reference_for(setting, own);
  try {
    verification.tolerance_used = tolerance_used(own, reference, space.tolerance.value());
  } catch (const std::invalid_argument& error) {
    throw Fault(Status::kWrong, error.what());
  }
  verification.finite = verification.tolerance_used.has_value();
  return verification;
}

}  // namespace abba::tuner
