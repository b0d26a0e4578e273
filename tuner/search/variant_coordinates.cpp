#include "tuner/search/variant_coordinates.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace abba::tuner {
namespace {

using sdk::Json;

// Parameters past this many are not modelled.
constexpr size_t kMostParameters = 64;

// One parameter's values, numbered as they are met. A variant that lacks it has null.
struct Column {
  std::map<Json, uint32_t> numbers;
  std::vector<uint32_t> of_variant;

  uint32_t number_of(const Json& value) {
    return numbers.try_emplace(value, static_cast<uint32_t>(numbers.size())).first->second;
  }
  void pad_to(size_t variants) {
    if (of_variant.size() < variants) of_variant.resize(variants, number_of(nullptr));
  }
};

std::map<std::string, Column> columns_of(std::span<const sdk::Variant> variants) {
  std::map<std::string, Column> columns;
  for (size_t i = 0; i < variants.size(); ++i) {
    for (const auto& item : variants[i].parameters.items()) {
      if (columns.size() == kMostParameters && !columns.contains(item.key())) continue;
      Column& column = columns[item.key()];
      column.pad_to(i);
      column.of_variant.push_back(column.number_of(item.value()));
    }
  }
  for (auto& [name, column] : columns) column.pad_to(variants.size());
  return columns;
}

bool is_power_of_two(const Json& number) {
  int exponent = 0;
  return std::frexp(number.get<double>(), &exponent) == 0.5;
}

}  // namespace

VariantCoordinates::VariantCoordinates(std::span<const sdk::Variant> variants)
    : size_(variants.size()) {
  for (auto& [name, column] : columns_of(variants)) {
    if (column.numbers.size() < 2) continue;
    std::vector<Json> sorted_values;
    std::vector<uint32_t> rank(column.numbers.size());
    for (const auto& [value, number] : column.numbers) {
      rank[number] = static_cast<uint32_t>(sorted_values.size());
      sorted_values.push_back(value);
    }
    for (uint32_t& level : column.of_variant) level = rank[level];
    add_parameter(sorted_values, std::move(column.of_variant));
  }
}

// Values are alike if they are equal. Numbers are also alike if they are near in rank, and if both
// are powers of two, which hardware favours.
void VariantCoordinates::add_parameter(std::span<const Json> sorted_values,
                                       std::vector<uint32_t> levels) {
  const size_t count = sorted_values.size();
  const auto add_feature = [&](const auto& coordinate_of) {
    std::vector<float> by_level(count);
    for (size_t level = 0; level < count; ++level) {
      by_level[level] = static_cast<float>(coordinate_of(level));
    }
    if (std::ranges::min(by_level) == std::ranges::max(by_level)) return;
    features_.push_back({levels_.size(), std::move(by_level)});
  };
  add_feature([](size_t level) { return level; });
  if (count > 2 && std::ranges::all_of(sorted_values, &Json::is_number)) {
    add_feature(
        [&](size_t level) { return static_cast<double>(level) / static_cast<double>(count - 1); });
    add_feature([&](size_t level) { return is_power_of_two(sorted_values[level]); });
  }
  levels_.push_back(std::move(levels));
}

std::vector<uint32_t> VariantCoordinates::distances_from(size_t centre) const {
  std::vector<uint32_t> distances(size_);
  for (const std::vector<uint32_t>& levels : levels_) {
    const uint32_t own = levels[centre];
    for (size_t i = 0; i < size_; ++i) distances[i] += levels[i] != own ? 1 : 0;
  }
  return distances;
}

}  // namespace abba::tuner
