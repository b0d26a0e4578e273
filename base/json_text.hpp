#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace abba::base {

using Json = nlohmann::json;

inline constexpr size_t kMostJsonBytes = size_t{64} << 20;
inline constexpr int kMostJsonDepth = 64;

// Refuses with std::invalid_argument, which does not name the file.
std::string read_text_file(const std::filesystem::path& path, size_t most_bytes);

// Both accept comments and a byte-order mark, and refuse with std::invalid_argument.
Json parse_json(std::string_view text);
Json read_json_file(const std::filesystem::path& path);

// Never throws on bytes that are not UTF-8.
std::string to_text(const Json& json, int indent = -1);

}  // namespace abba::base
