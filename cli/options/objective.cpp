#include "cli/options/objective.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/options/shared_options.hpp"
#include "tuner/jobs/command_figures.hpp"
#include "tuner/workers/units.hpp"

namespace abba::cli {
namespace {

using tuner::FigureLimit;

tuner::CommandCell usable_figure(const tuner::CommandWorkers& workers, const std::string& name) {
  tuner::CommandCell cell = tuner::wanted_cells({name}, workers.cells).at(0);
  if (cell.figure.failure.empty()) return cell;
  throw std::runtime_error(
      fmt::format("the command gave no figure '{}': {}", name, cell.figure.failure));
}

// A figure's own name may have an equals sign, as in "gemv N=4".
std::pair<std::string, double> weight_of(const std::string& typed,
                                         const tuner::CommandWorkers& workers) {
  const size_t equals = typed.rfind('=');
  if (equals == typed.npos ||
      std::ranges::count(workers.cells, typed, &tuner::CommandCell::name) > 0) {
    return {usable_figure(workers, typed).name(), 1};
  }
  constexpr double kMostWeight = 1e9;
  const std::optional<double> weight = base::parse_number(typed.substr(equals + 1));
  if (!weight || *weight > kMostWeight) {
    throw std::invalid_argument(fmt::format(
        "--weight takes FIGURE or FIGURE=NUMBER, above 0 and up to 1e9, not '{}'", typed));
  }
  return {usable_figure(workers, typed.substr(0, equals)).name(), *weight};
}

FigureLimit limit_of(const std::string& typed, const tuner::CommandWorkers& workers) {
  using Kind = FigureLimit::Kind;
  const auto refuse = [&](std::string_view wanted) {
    return std::invalid_argument(fmt::format("--limit takes {}, not '{}'", wanted, typed));
  };
  constexpr std::string_view kForms = "FIGURE=PERCENT, FIGURE<=VALUE or FIGURE>=VALUE";
  const size_t equals = typed.rfind('=');
  if (equals == typed.npos || equals == 0) throw refuse(kForms);
  const char sign = typed[equals - 1];
  const bool is_bound = sign == '<' || sign == '>';
  const tuner::CommandCell cell =
      usable_figure(workers, typed.substr(0, equals - (is_bound ? 1 : 0)));
  const std::string value = typed.substr(equals + 1);
  if (!is_bound) {
    const std::optional<double> loss = base::parse_percentage(value);
    if (!loss) throw refuse(kForms);
    const bool higher = cell.stated.direction == "higher";
    return {cell.name(), higher ? Kind::kLossOfHigher : Kind::kLossOfLower, *loss, typed};
  }
  // A bare 200 for median_ttft_ms must not pass for seconds.
  const bool is_time = cell.stated.unit == results::kTimeUnit;
  std::optional<double> bound = base::parse_number(value);
  if (is_time) {
    const std::string_view number =
        std::string_view(value).substr(0, value.find_last_of("0123456789.") + 1);
    const auto factor = tuner::conversion(tuner::unit_at(value.substr(number.size())), "s");
    bound = factor ? base::parse_number(number) : std::nullopt;
    if (bound && factor) *bound *= *factor;
  }
  if (!bound) throw refuse(is_time ? "a time such as 200ms for this figure" : "a number above 0");
  return {cell.name(), sign == '<' ? Kind::kAtMost : Kind::kAtLeast, *bound, typed};
}

}  // namespace

Options objective_options() {
  return {
      {"--weight", Type::kText, "FIGURE[=W]",
       "Choose one setting for these figures together; may be repeated", "", 0, Arity::kRepeated},
      {"--limit", Type::kText, "LIMIT",
       "What another figure must keep to, as in tg128=2% or 'p99_ttft_ms<=200ms'; may be repeated",
       "", 0, Arity::kRepeated}};
}

bool has_objective(const Arguments& arguments) {
  return !arguments.values.at("weight").empty() || !arguments.values.at("limit").empty();
}

Objective objective_of(const Arguments& arguments, const tuner::CommandWorkers& workers) {
  using Texts = std::vector<std::string>;
  Objective objective;
  std::map<std::string, double> weights;
  for (const std::string& typed : arguments.get<Texts>("weight")) {
    if (weights.insert(weight_of(typed, workers)).second) continue;
    throw std::invalid_argument(fmt::format("--weight '{}' repeats a figure", typed));
  }
  for (const std::string& name : arguments.get<Texts>("figure")) {
    weights.emplace(usable_figure(workers, name).name(), 1);
  }
  if (weights.empty()) {
    throw std::invalid_argument("--limit needs --figure or --weight, to name what should improve");
  }
  for (const std::string& typed : arguments.get<Texts>("limit")) {
    weights.emplace(objective.limits.emplace_back(limit_of(typed, workers)).figure, 0);
  }
  objective.cell = tuner::weighted_cell(workers, cell_of(arguments), weights);
  if (!objective.limits.empty()) objective.cell.extra["limits"] = arguments.values.at("limit");
  return objective;
}

}  // namespace abba::cli
