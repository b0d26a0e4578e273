#include "tuner/jobs/objective.hpp"

#include <fmt/format.h>

#include "tuner/jobs/command_figures.hpp"
#include "tuner/workers/units.hpp"

namespace abba::tuner {
namespace {

CommandCell usable_figure(const CommandWorkers& workers, const std::string& name) {
  CommandCell cell = wanted_cells({name}, workers.cells).at(0);
  if (cell.figure.failure.empty()) return cell;
  throw std::runtime_error(
      fmt::format("the command gave no figure '{}': {}", name, cell.figure.failure));
}

FigureLimit limit_of(const std::string& typed, const CommandWorkers& workers) {
  using enum FigureLimit::Kind;
  const auto refuse = [&](std::string_view wanted) {
    return std::invalid_argument(fmt::format("a limit takes {}, not '{}'", wanted, typed));
  };
  constexpr std::string_view kForms = "FIGURE=PERCENT, FIGURE<=VALUE or FIGURE>=VALUE";
  const size_t equals = typed.rfind('=');
  if (equals == typed.npos || equals == 0) throw refuse(kForms);
  const char sign = typed[equals - 1];
  const bool is_bound = sign == '<' || sign == '>';
  const CommandCell cell = usable_figure(workers, typed.substr(0, equals - (is_bound ? 1 : 0)));
  const std::string value = typed.substr(equals + 1);
  if (!is_bound) {
    const std::optional<double> loss = base::parse_percentage(value);
    if (!loss) throw refuse(kForms);
    const bool higher = cell.stated.direction == "higher";
    return {cell.name(), higher ? kLossOfHigher : kLossOfLower, *loss, typed};
  }
  // A bare 200 for median_ttft_ms must not pass for seconds.
  const bool is_time = cell.stated.unit == results::kTimeUnit;
  std::optional<double> bound = base::parse_number(value);
  if (is_time) {
    const std::string_view number =
        std::string_view(value).substr(0, value.find_last_of("0123456789.") + 1);
    const auto factor = conversion(unit_at(value.substr(number.size())), "s");
    bound = factor ? base::parse_number(number) : std::nullopt;
    if (bound && factor) *bound *= *factor;
  }
  if (!bound) throw refuse(is_time ? "a time such as 200ms for this figure" : "a number above 0");
  return {cell.name(), sign == '<' ? kAtMost : kAtLeast, *bound, typed};
}

}  // namespace

Objective objective_of(const CommandWorkers& workers, const sdk::Cell& base,
                       std::map<std::string, double> weights,
                       const std::vector<std::string>& limits) {
  for (const auto& [figure, weight] : weights) usable_figure(workers, figure);
  Objective objective;
  for (const std::string& typed : limits) {
    weights.emplace(objective.limits.emplace_back(limit_of(typed, workers)).figure, 0);
  }
  objective.cell = weighted_cell(workers, base, weights);
  if (!limits.empty()) objective.cell.extra["limits"] = limits;
  return objective;
}

}  // namespace abba::tuner
