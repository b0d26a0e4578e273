#pragma once

// What a repository's own configuration says of how its blobs become files, and files blobs.

#include <filesystem>

namespace abba::tuner {

// Gives the new repository at `target` the filters, line endings and attributes of the checkout at
// `source`. Returns a text that differs whenever they do.
std::string copy_content_settings(const std::filesystem::path& source,
                                  const std::filesystem::path& target);

}  // namespace abba::tuner
