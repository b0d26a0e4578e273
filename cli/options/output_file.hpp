#pragma once

#include <filesystem>
#include <functional>

#include "cli/options/command.hpp"

namespace abba::cli {

// The file that the option `key` names, or nothing. Refuses the database.
std::string output_path(const Arguments& arguments, const char* key);

// A reader sees the old file or the new one, and never a part. Links and devices are written
// through.
void write_whole(const std::filesystem::path& path, const std::string& content);
// Likewise, for content that `produce` hands over in pieces.
using Sink = std::function<void(std::string_view)>;
void write_in_pieces(const std::filesystem::path& path,
                     const std::function<void(const Sink&)>& produce);

}  // namespace abba::cli
