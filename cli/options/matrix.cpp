#include "cli/options/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/options/shared_options.hpp"

namespace abba::cli {
namespace {

bool is_axis(const Option& option) {
  return option.key() != "temperature" && option.key() != "seed";
}
// A path may hold a comma.
bool takes_lists(const Option& option) { return option.key() != "model"; }

std::vector<Json> values_of(const Option& axis, const Json& typed) {
  if (typed.empty()) return {axis.fallback.empty() ? Json() : axis.parse(axis.fallback)};
  std::vector<Json> values;
  for (const Json& item : typed) {
    const auto list = item.get<std::string>();
    for (size_t at = 0; at <= list.size() && values.size() <= kMostCells;) {
      const size_t end =
          std::min(takes_lists(axis) ? list.find(',', at) : list.size(), list.size());
      const Json value = axis.parse(list.substr(at, end - at));
      if (std::ranges::find(values, value) == values.end()) values.push_back(value);
      at = end + 1;
    }
  }
  return values;
}

}  // namespace

Options matrix_options() {
  Options options = cell_options();
  for (Option& option : options) {
    if (!is_axis(option)) continue;
    option.type = Option::Type::kText;
    option.arity = Option::Arity::kRepeated;
    if (!takes_lists(option)) continue;
    std::ranges::replace(option.placeholder, '|', ',');
    if (option.placeholder.find(',') == std::string::npos) option.placeholder += ",...";
  }
  return options;
}

std::vector<Arguments> matrix_points(const Arguments& arguments) {
  std::vector<Arguments> points{arguments};
  for (const Option& axis : cell_options()) {
    if (!is_axis(axis)) continue;
    const std::vector<Json> values = values_of(axis, arguments.values.at(axis.key()));
    if (points.size() * values.size() > kMostCells) {
      throw std::invalid_argument(fmt::format("a matrix may have {} cells at most", kMostCells));
    }
    std::vector<Arguments> extended;
    for (const Arguments& point : points) {
      for (const Json& value : values) {
        Arguments& next = extended.emplace_back(point);
        next.values[axis.key()] = value;
        if (next.given.contains(axis.key())) next.given[axis.key()] = value;
      }
    }
    points = std::move(extended);
  }
  const bool any_seeded = std::ranges::any_of(
      points, [](const Arguments& point) { return point.text("sampling") == "seeded"; });
  for (Arguments& point : points) {
    // Runs are resumed, and tables checked, by the model in their settings.
    if (!point.values["weights"].is_null())
      point.given["model"] = point.values["model"] = model_of(point);
    point.values.erase("weights");
    point.given.erase("weights");
    // It is for the seeded cells.
    if (any_seeded && point.text("sampling") != "seeded") point.given.erase("temperature");
  }
  return points;
}

std::vector<sdk::Cell> matrix_of(const Arguments& arguments) {
  std::vector<sdk::Cell> cells;
  for (const Arguments& point : matrix_points(arguments)) cells.push_back(cell_of(point));
  return cells;
}

}  // namespace abba::cli
