#include "cli/options/objective.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/options/shared_options.hpp"

namespace abba::cli {
namespace {

// A figure's own name may have an equals sign, as in "gemv N=4".
std::pair<std::string, double> weight_of(const std::string& typed,
                                         const tuner::CommandWorkers& workers) {
  const size_t equals = typed.rfind('=');
  if (equals == typed.npos ||
      std::ranges::count(workers.cells, typed, &tuner::CommandCell::name) > 0) {
    return {typed, 1};
  }

  const std::optional<double> weight = base::parse_number(typed.substr(equals + 1));
  if (!weight || *weight > tuner::kMostWeight) {
    throw std::invalid_argument(fmt::format(
        "--weight takes FIGURE or FIGURE=NUMBER, above 0 and up to 1e9, not '{}'", typed));
  }
  return {typed.substr(0, equals), *weight};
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

std::optional<tuner::Objective> objective_of(const Arguments& arguments, const tuner::Space& space,
                                             const tuner::CommandWorkers& workers) {
  using Texts = std::vector<std::string>;
  const auto figures = arguments.get<Texts>("figure");
  std::map<std::string, double> weights;
  for (const std::string& typed : arguments.get<Texts>("weight")) {
    if (weights.insert(weight_of(typed, workers)).second) continue;
    throw std::invalid_argument(fmt::format("--weight '{}' repeats a figure", typed));
  }
  if (weights.empty() && figures.empty()) weights = space.weights;
  Texts limits = arguments.get<Texts>("limit");
  if (limits.empty()) limits = space.limits;
  if (weights.empty() && limits.empty()) return std::nullopt;

  for (const std::string& name : figures) weights.emplace(name, 1);
  if (weights.empty()) {
    throw std::invalid_argument("--limit needs --figure or --weight, to name what should improve");
  }
  if (!limits.empty() && (!arguments.text("start").empty() || !arguments.values["pin"].empty())) {
    throw std::invalid_argument("the space's 'limits' exclude --start and --pin");
  }
  return tuner::objective_of(workers, cell_of(arguments), weights, limits);
}

}  // namespace abba::cli
