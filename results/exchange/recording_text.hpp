#pragma once

// A recording's text, made ready for the parser. Refusals are std::invalid_argument.

#include <filesystem>
#include <string>

namespace abba::results {

// The content of a file, gzipped or not.
std::string read_unpacked(const std::filesystem::path& path, size_t most_bytes);

// Leaves one JSON object whose brackets match. Text that breaks off is closed after its last whole
// entry, and the result is then true.
bool make_whole(std::string& text);

}  // namespace abba::results
