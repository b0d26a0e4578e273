#include "decode/model/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

using nlohmann::json;

// Nothing here recurses into a document, so its size bounds the cost of any nesting.
constexpr size_t kMaxJsonBytes = size_t{4} << 20;
constexpr size_t kMaxQuotedBytes = 300;

bool is_size(const json& value) { return value.is_number_integer() && value.get<int64_t>() >= 0; }

bool is_positive(const json& value) {
  const double number = value.is_number() ? value.get<double>() : 0;
  return number >= std::numeric_limits<float>::min() && number <= std::numeric_limits<float>::max();
}

}  // namespace

std::string quote(std::string_view text) {
  return json(text.substr(0, kMaxQuotedBytes)).dump(-1, ' ', false, json::error_handler_t::replace);
}

Settings::Settings(json object) : object_(std::make_shared<const json>(std::move(object))) {}

Settings Settings::parse(std::string_view text, std::string_view what) {
  require(text.size() <= kMaxJsonBytes, what, "is larger than the limit of 4 MiB");
  json document;
  try {
    document = json::parse(text);
  } catch (const json::parse_error& error) {
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte), '\n');
    refuse(what, fmt::format("is not valid UTF-8 JSON (line {}, byte {})", line, error.byte));
  } catch (const json::out_of_range&) {
    refuse(what, "holds a number that is out of range");
  }
  require(document.is_object(), what, "is not a JSON object");
  return Settings(std::move(document));
}

Settings Settings::with_defaults(std::string_view defaults) const {
  Settings settings = *this;
  settings.defaults_ = parse(defaults, "the defaults").object_;
  return settings;
}

bool Settings::has(std::string_view key) const {
  return find(key) != nullptr && !find(key)->is_null();
}

bool Settings::has_list(std::string_view key) const { return has(key) && at(key).is_array(); }

bool Settings::has_text(std::string_view key) const { return has(key) && at(key).is_string(); }

bool Settings::has_section(std::string_view key) const { return has(key) && at(key).is_object(); }

std::vector<std::string> Settings::keys() const {
  std::vector<std::string> keys;
  for (const auto& item : object_->items()) keys.push_back(item.key());
  return keys;
}

Settings Settings::section(std::string_view key) const {
  Settings section(json::object());
  section.path_ = path_ + std::string(key) + ".";
  section.unsupported_ = unsupported_;
  if (!has(key)) return section;
  if (!has_section(key)) reject(key, "is not an object");
  section.object_ = {object_->contains(key) ? object_ : defaults_, &at(key)};
  return section;
}

int Settings::count(std::string_view key, std::optional<int> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const double value = at(key).is_number() ? at(key).get<double>() : -1;
  if (value < 0 || value != std::floor(value)) reject(key, "is not a whole number, 0 or above");
  if (value > std::numeric_limits<int>::max()) reject(key, "is too large");
  return static_cast<int>(value);
}

double Settings::positive(std::string_view key, std::optional<double> fallback) const {
  if (fallback && !has(key)) return *fallback;
  if (!is_positive(at(key))) reject(key, "is not a positive number that fits in fp32");
  return at(key).get<double>();
}

bool Settings::flag(std::string_view key, bool fallback) const {
  if (!has(key)) return fallback;
  if (!at(key).is_boolean()) reject(key, "is neither true nor false");
  return at(key).get<bool>();
}

std::string Settings::text(std::string_view key, std::optional<std::string_view> fallback) const {
  if (fallback && !has(key)) return std::string(*fallback);
  if (!at(key).is_string()) reject(key, "is not a string");
  return at(key).get<std::string>();
}

std::vector<std::string> Settings::texts(std::string_view key) const {
  const json& list = at(key);
  if (!list.is_array() || !std::ranges::all_of(list, &json::is_string)) {
    reject(key, "is not a list of strings");
  }
  return list.get<std::vector<std::string>>();
}

std::vector<int64_t> Settings::sizes(std::string_view key) const {
  const json& list = at(key);
  if (!list.is_array() || !std::ranges::all_of(list, is_size)) {
    reject(key, "is not a list of sizes");
  }
  return list.get<std::vector<int64_t>>();
}

std::vector<float> Settings::factors(std::string_view key) const {
  const json& list = at(key);
  if (!list.is_array() || !std::ranges::all_of(list, is_positive)) {
    reject(key, "is not a list of positive numbers");
  }
  return list.get<std::vector<float>>();
}

std::vector<int> Settings::counts(std::string_view key, size_t layers, int fallback) const {
  std::vector<int> counts(layers, has_list(key) ? 0 : count(key, fallback));
  if (!has_list(key)) return counts;
  if (at(key).size() != layers) reject(key, "does not have an entry for each layer");
  std::ranges::transform(at(key), counts.begin(), [&](const json& entry) -> int {
    if (entry.is_boolean()) return entry.get<bool>();
    if (!is_size(entry)) reject(key, "is not a list of counts");
    return narrow<int>(entry.get<int64_t>(), quote(key));
  });
  return counts;
}

void Settings::decline(std::string_view key, std::string_view problem) const {
  unsupported_->add(fmt::format("{} {}", quote(path_ + std::string(key)), problem));
}

void Settings::forbid(std::string_view key, std::string_view feature) const {
  if (!has(key) || at(key) == false || at(key) == 0) return;
  decline(key, fmt::format("asks for {}, which abba does not support", feature));
}

void Settings::reject(std::string_view key, std::string_view problem) const {
  refuse(quote(path_ + std::string(key)), problem);
}

const json* Settings::find(std::string_view key) const {
  for (const json* object : {object_.get(), defaults_.get()}) {
    if (object != nullptr && object->contains(key)) return &*object->find(key);
  }
  return nullptr;
}

const json& Settings::at(std::string_view key) const {
  if (!has(key)) reject(key, "is missing");
  return *find(key);
}

}  // namespace abba::decode
