#include "cli/options/command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/config_file.hpp"

namespace abba::cli {

std::string Option::key() const {
  std::string key = name.substr(name.find_first_not_of('-'));
  std::replace(key.begin(), key.end(), '-', '_');
  return key;
}

Json Option::parse(const std::string& text) const {
  const auto refusal = [&](std::string_view wanted) {
    return std::invalid_argument(fmt::format("{} takes {}, not '{:.100}'", name, wanted, text));
  };
  switch (type) {
    case Type::kFlag: return true;
    case Type::kText:
      if (placeholder.find('|') != std::string::npos &&
          (text.find('|') != std::string::npos ||
           ('|' + placeholder + '|').find('|' + text + '|') == std::string::npos)) {
        throw refusal(placeholder);
      }
      if (text.empty()) throw refusal(placeholder);
      return text;
    case Type::kCount: {
      int64_t count = 0;
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
      if (error == std::errc() && *end == '\0' && count >= least) return count;
      throw refusal(fmt::format("a whole number from {} up", least));
    }
    case Type::kNumber:
      if (const auto number = base::parse_number(text)) return *number;
      throw refusal("a number above 0");
    case Type::kDuration:
      if (const auto seconds = base::parse_duration(text)) return *seconds;
      throw refusal(base::kDurationWanted);
    case Type::kPercentage:
      if (const auto share = base::parse_percentage(text)) return *share;
      throw refusal(base::kPercentageWanted);
  }
  return {};
}

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace abba::cli
