#include "base/json_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

namespace abba::base {
namespace {

// Parsing does not recurse, but copying and printing do.
bool deeper_than(const Json& json, int depth) {
  if (!json.is_structured()) return false;
  return depth == 0 || std::any_of(json.begin(), json.end(),
                                   [&](const Json& item) { return deeper_than(item, depth - 1); });
}

}  // namespace

Json parse_json(std::string_view text) {
  Json json;
  try {
    json = Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view why = error.what();
    throw std::invalid_argument(fmt::format("not valid JSON:{:.200}", why.substr(why.find(' '))));
  }
  if (deeper_than(json, kMostJsonDepth)) {
    throw std::invalid_argument(fmt::format("nested deeper than {} levels", kMostJsonDepth));
  }
  return json;
}

std::string read_text_file(const std::filesystem::path& path, size_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (file && text.size() <= most_bytes) {
    file.read(chunk.data(), chunk.size());
    text.append(chunk.data(), file.gcount());
  }
  if (text.size() > most_bytes) {
    throw std::invalid_argument(fmt::format("larger than {} MiB", most_bytes >> 20));
  }
  if (!file.eof()) throw std::invalid_argument(std::strerror(errno));
  return text;
}

Json read_json_file(const std::filesystem::path& path) {
  return parse_json(read_text_file(path, kMostJsonBytes));
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace abba::base
