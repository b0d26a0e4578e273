#pragma once

// The reader for JSON files that people type. They may have // and /* */ comments, a byte-order
// mark and CRLF. Every refusal is a std::invalid_argument such as
//   nightly.json, line 4: cells[0].batch takes a whole number from 1 up, not "8"

#include <limits>
#include <memory>
#include <vector>

#include "base/json_text.hpp"

namespace abba::base {

inline constexpr size_t kMostConfigBytes = size_t{1} << 20;

// A value in such a file, or the place of a key that was left out. Cheap to copy.
class ConfigValue {
 public:
  using Words = std::vector<std::string>;
  struct Node;

  // False for a key that was left out or is null. Reading such a value says that it is missing.
  explicit operator bool() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;

  // Refuses all but an object with no other keys than these, and names the nearest.
  void allow_keys(const Words& keys) const;
  ConfigValue operator[](std::string_view key) const;
  // An object's values in the file's order; none if it was left out.
  std::vector<ConfigValue> members() const;
  // A list's values. Any other value stands for a list of one; none if it was left out.
  std::vector<ConfigValue> items() const;
  const std::string& key() const;

  std::string text() const;  // Not empty, and with no null character.
  std::string choice(const Words& words) const;
  // A text, number or true/false, as it was typed: 0.10 stays "0.10".
  std::string spelling() const;
  bool flag() const;
  int64_t count(int64_t least = 0, int64_t most = std::numeric_limits<int64_t>::max()) const;
  double number() const;
  double seconds() const;   // "90s", "10m", or a number of seconds.
  double fraction() const;  // "0.5%"
  Json json() const;

  // Throws "FILE, line N: KEY " and then `why`, such as "names no parameter".
  [[noreturn]] void refuse(std::string_view why) const;

 private:
  friend ConfigValue parse_config(std::string_view text, const std::string& file);
  ConfigValue(std::shared_ptr<const Node> node, std::string file, std::string path);
  ConfigValue child(const Node& node, const std::string& step) const;
  [[noreturn]] void refuse_type(std::string_view wanted) const;

  std::shared_ptr<const Node> node_;
  std::string file_, path_;
};

// `file` is what messages call the text.
ConfigValue parse_config(std::string_view text, const std::string& file);
ConfigValue read_config_file(const std::filesystem::path& path);

// The word that takes the fewest edits, whatever the case; empty if there are none.
std::string nearest_word(std::string_view word, const ConfigValue::Words& words);

// A number that is not negative with its unit, as files and the command line spell them.
std::optional<double> parse_number(std::string_view text);      // Above 0.
std::optional<double> parse_duration(std::string_view text);    // In seconds, above 0.
std::optional<double> parse_percentage(std::string_view text);  // As a fraction, below 1.
inline constexpr std::string_view kDurationWanted = "a duration such as 500ms, 90s, 10m or 1h";
inline constexpr std::string_view kPercentageWanted = "a percentage below 100%, such as 0.5%";

}  // namespace abba::base
