#pragma once

// Typed, checked look-ups in a JSON object or in GGUF metadata. A null counts as absent, and a
// failure names the key.

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decode/model/unsupported.hpp"

namespace abba::decode {

// Text from a file, made fit for a one-line message: shortened, escaped and in quotes.
std::string quote(std::string_view text);

class Settings {
 public:
  explicit Settings(nlohmann::json object);
  static Settings parse(std::string_view json, std::string_view what);

  // These settings, with those of the JSON object `defaults` for keys that are not even null.
  [[nodiscard]] Settings with_defaults(std::string_view defaults) const;

  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] bool has_section(std::string_view key) const;
  [[nodiscard]] bool has_list(std::string_view key) const;
  [[nodiscard]] bool has_text(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> keys() const;
  // An absent section is an empty one.
  [[nodiscard]] Settings section(std::string_view key) const;

  // Without a fallback, the key is required.
  [[nodiscard]] int count(std::string_view key, std::optional<int> fallback = {}) const;
  [[nodiscard]] double positive(std::string_view key, std::optional<double> fallback = {}) const;
  [[nodiscard]] bool flag(std::string_view key, bool fallback) const;
  [[nodiscard]] std::string text(std::string_view key,
                                 std::optional<std::string_view> fallback = {}) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  [[nodiscard]] std::vector<int64_t> sizes(std::string_view key) const;
  [[nodiscard]] std::vector<float> factors(std::string_view key) const;  // positive numbers
  // A list of a count or a flag for each layer, or one count for them all.
  [[nodiscard]] std::vector<int> counts(std::string_view key, size_t layers, int fallback) const;

  [[noreturn]] void reject(std::string_view key, std::string_view problem) const;

  // These two add to unsupported(), which the whole document shares, and return.
  void decline(std::string_view key, std::string_view problem) const;
  // Declines `key` if it turns `feature` on: anything but false or 0 does.
  void forbid(std::string_view key, std::string_view feature) const;
  [[nodiscard]] Unsupported& unsupported() const { return *unsupported_; }

 private:
  [[nodiscard]] const nlohmann::json* find(std::string_view key) const;
  [[nodiscard]] const nlohmann::json& at(std::string_view key) const;

  std::shared_ptr<const nlohmann::json> object_;  // shares ownership of the whole document
  std::shared_ptr<const nlohmann::json> defaults_;
  std::string path_;  // the enclosing keys, each followed by a dot
  std::shared_ptr<Unsupported> unsupported_ = std::make_shared<Unsupported>();
};

}  // namespace abba::decode
