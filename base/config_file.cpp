#include "base/config_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <sstream>
#include <utility>

namespace abba::base {

struct ConfigValue::Node {
  std::string key;
  int line = 1;
  Json value;  // A list or an object is empty here, and has children.
  std::string spelling;
  std::vector<Node> children;
};

namespace {

using Node = ConfigValue::Node;

[[noreturn]] void refuse_line(const std::string& file, int line, std::string_view why) {
  throw std::invalid_argument(fmt::format("{}, line {}: {}", file, line, why));
}

// Keeps what a Json would lose: lines, the order of keys, repeated keys and numbers' spelling.
class TreeBuilder final : public nlohmann::json_sax<Json> {
 public:
  TreeBuilder(std::string_view text, const std::string& file)
      : text_(text), file_(file), stream_(std::string(text)) {}

  Node build() {
    Json::sax_parse(stream_, this, Json::input_format_t::json, true, /*ignore_comments=*/true);
    return std::move(open_.front().node.children.front());
  }

  bool null() override { return add(nullptr, ""); }
  bool boolean(bool value) override { return add(value, value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return add(value, std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return add(value, std::to_string(value)); }
  bool number_float(double value, const std::string& text) override { return add(value, text); }
  bool string(std::string& value) override { return add(value, value); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_object(size_t) override { return open(Json::object()); }
  bool start_array(size_t) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& key) override {
    if (!open_.back().keys.insert(key).second) {
      refuse_line(file_, line(), fmt::format("the key '{:.100}' is given twice", key));
    }
    key_ = key;
    return true;
  }
  bool parse_error(size_t, const std::string& token, const Json::exception& error) override {
    std::string_view why = error.what();
    if (const size_t dash = why.find(" - "); dash != why.npos) why.remove_prefix(dash + 3);
    refuse_line(file_, line(), fmt::format("not valid JSON: {:.200}{}", why, hint(token)));
  }

 private:
  struct Open {
    Node node;
    std::set<std::string> keys;
  };

  size_t position() { return stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in); }

  // The parser reads one character past a number, which may be its line's end.
  int line() {
    for (const size_t end = position(); counted_ + 1 < end; ++counted_) {
      line_ += text_[counted_] == '\n' || (text_[counted_] == '\r' && text_[counted_ + 1] != '\n');
    }
    return line_;
  }

  std::string_view hint(const std::string& token) {
    const std::string_view read = text_.substr(0, position());
    if (read.ends_with('#')) return "; a comment starts with //";
    if (read.ends_with('`')) return "; remove the code fence";
    if (read.size() > 1 && read[read.size() - 2] == '\\') return R"(; a backslash is written \\)";
    if (read.ends_with('T') || read.ends_with('F')) return "; true and false are in lower case";
    if (read.ends_with('\'') || read.ends_with('\xe2')) {
      return "; quotes must be plain, as in \"a\"";
    }
    if (read.ends_with('\xc2')) return "; a space must be plain, not a no-break space";
    if ((read.ends_with('}') || read.ends_with(']')) && token.find(',') != token.npos) {
      return "; the last item takes no comma";
    }
    return "";
  }

  bool add(Json value, std::string spelling) {
    if (spelling.find('\0') != spelling.npos) refuse_line(file_, line(), "a text holds \\u0000");
    open_.back().node.children.push_back(
        {std::exchange(key_, {}), line(), std::move(value), std::move(spelling)});
    return true;
  }
  bool open(Json value) {
    if (open_.size() > kMostJsonDepth) {
      refuse_line(file_, line(), fmt::format("nested deeper than {} levels", kMostJsonDepth));
    }
    open_.push_back({{std::exchange(key_, {}), line(), std::move(value)}});
    return true;
  }
  bool close() {
    open_[open_.size() - 2].node.children.push_back(std::move(open_.back().node));
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  const std::string& file_;
  std::istringstream stream_;
  std::vector<Open> open_{1};
  std::string key_;
  size_t counted_ = 0;
  int line_ = 1;
};

Json json_of(const Node& node) {
  Json json = node.value;
  for (const Node& child : node.children) {
    (json.is_object() ? json[child.key] : json.emplace_back()) = json_of(child);
  }
  return json;
}

size_t edits_between(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (lower(letter) != lower(b[j - 1]));
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::optional<double> measure(std::string_view text,
                              const std::map<std::string_view, double>& units) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  std::string_view rest(end, text.end());
  if (rest.starts_with(' ')) rest.remove_prefix(1);
  const auto unit = units.find(rest);
  if (error != std::errc() || unit == units.end() || value < 0) return std::nullopt;
  value *= unit->second;
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

ConfigValue::ConfigValue(std::shared_ptr<const Node> node, std::string file, std::string path)
    : node_(std::move(node)), file_(std::move(file)), path_(std::move(path)) {}

ConfigValue ConfigValue::child(const Node& node, const std::string& step) const {
  return {
      {node_, &node}, file_, path_ + (path_.empty() || step.starts_with('[') ? "" : ".") + step};
}

ConfigValue::operator bool() const { return !node_->value.is_null(); }
bool ConfigValue::is_text() const { return node_->value.is_string(); }
bool ConfigValue::is_list() const { return node_->value.is_array(); }
bool ConfigValue::is_object() const { return node_->value.is_object(); }
const std::string& ConfigValue::key() const { return node_->key; }
Json ConfigValue::json() const { return json_of(*node_); }

void ConfigValue::refuse(std::string_view why) const {
  refuse_line(file_, node_->line,
              fmt::format("{:.200} {}", path_.empty() ? "the file" : path_, why));
}

void ConfigValue::refuse_type(std::string_view wanted) const {
  if (!*this) refuse(fmt::format("is missing; it takes {}", wanted));
  refuse(fmt::format("takes {}, not {:.100}", wanted, to_text(json())));
}

void ConfigValue::allow_keys(const Words& keys) const {
  if (!is_object()) refuse_type(fmt::format("an object with the keys {}", fmt::join(keys, ", ")));
  for (const ConfigValue& member : members()) {
    if (std::find(keys.begin(), keys.end(), member.key()) != keys.end()) continue;
    member.refuse(fmt::format("is not a known key; the nearest is '{}' (of {})",
                              nearest_word(member.key(), keys), fmt::join(keys, ", ")));
  }
}

ConfigValue ConfigValue::operator[](std::string_view key) const {
  if (*this && !is_object()) refuse_type("an object");
  for (const Node& node : node_->children) {
    if (node.key == key) return child(node, node.key);
  }
  const auto absent = std::make_shared<const Node>(Node{std::string(key), node_->line});
  return {absent, file_, child(*absent, absent->key).path_};
}

std::vector<ConfigValue> ConfigValue::members() const {
  if (*this && !is_object()) refuse_type("an object");
  std::vector<ConfigValue> members;
  members.reserve(node_->children.size());
  for (const Node& node : node_->children) members.push_back(child(node, node.key.substr(0, 200)));
  return members;
}

std::vector<ConfigValue> ConfigValue::items() const {
  if (*this && !is_list()) return {*this};
  std::vector<ConfigValue> items;
  items.reserve(node_->children.size());
  for (const Node& node : node_->children) {
    items.push_back(child(node, fmt::format("[{}]", items.size())));
  }
  return items;
}

std::string ConfigValue::text() const {
  if (!is_text() || node_->spelling.empty()) refuse_type("a text in quotes");
  // Commands that are copied from a page have them, and a shell does not split words there.
  if (node_->spelling.find("\xc2\xa0") != std::string::npos) {
    refuse("has a no-break space; type a plain one");
  }
  return node_->spelling;
}

std::string ConfigValue::choice(const Words& words) const {
  const std::string wanted = fmt::format("one of {}", fmt::join(words, ", "));
  if (!is_text()) refuse_type(wanted);
  const std::string& word = node_->spelling;
  if (std::find(words.begin(), words.end(), word) != words.end()) return word;
  refuse(fmt::format("takes {}, not '{:.100}'; the nearest is '{}'", wanted, word,
                     nearest_word(word, words)));
}

std::string ConfigValue::spelling() const {
  if (!*this || node_->value.is_structured()) refuse_type("a text or a number");
  return node_->spelling;
}

bool ConfigValue::flag() const {
  if (!node_->value.is_boolean()) refuse_type("true or false");
  return node_->value.get<bool>();
}

int64_t ConfigValue::count(int64_t least, int64_t most) const {
  const std::string& text = node_->spelling;
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const bool whole = node_->value.is_number() && error == std::errc() && *end == '\0';
  if (whole && count >= least && count <= most) return count;
  refuse_type(most == std::numeric_limits<int64_t>::max()
                  ? fmt::format("a whole number from {} up", least)
                  : fmt::format("a whole number from {} to {}", least, most));
}

double ConfigValue::number() const {
  if (!node_->value.is_number()) refuse_type("a number");
  return node_->value.get<double>();
}

double ConfigValue::seconds() const {
  if (const auto seconds = parse_duration(node_->spelling)) return *seconds;
  refuse_type(kDurationWanted);
}

double ConfigValue::fraction() const {
  if (const auto share = parse_percentage(node_->spelling)) return *share;
  refuse_type(kPercentageWanted);
}

ConfigValue parse_config(std::string_view text, const std::string& file) {
  if (text.find('\0') != text.npos) {
    throw std::invalid_argument(file + ": not UTF-8 text (UTF-16, perhaps); save it as UTF-8");
  }
  if (text.empty()) throw std::invalid_argument(file + ": the file is empty");
  if (text.size() > kMostConfigBytes) {
    throw std::invalid_argument(
        fmt::format("{}: larger than {} MiB", file, kMostConfigBytes >> 20));
  }
  return {std::make_shared<const Node>(TreeBuilder(text, file).build()), file, ""};
}

ConfigValue read_config_file(const std::filesystem::path& path) {
  std::string text;
  try {
    text = read_text_file(path, kMostConfigBytes);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", path.string(), error.what()));
  }
  return parse_config(text, path.string());
}

std::string nearest_word(std::string_view word, const ConfigValue::Words& words) {
  word = word.substr(0, 100);
  const auto nearest = std::ranges::min_element(
      words, {}, [&](const std::string& other) { return edits_between(word, other); });
  return nearest == words.end() ? "" : *nearest;
}

std::optional<double> parse_number(std::string_view text) {
  const auto number = measure(text, {{"", 1}});
  return number > 0 ? number : std::nullopt;
}

std::optional<double> parse_duration(std::string_view text) {
  const auto seconds =
      measure(text, {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  return seconds > 0 ? seconds : std::nullopt;
}

std::optional<double> parse_percentage(std::string_view text) {
  const auto share = measure(text, {{"%", 0.01}});
  return share && *share < 1 ? share : std::nullopt;
}

}  // namespace abba::base
