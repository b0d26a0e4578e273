#pragma once

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>

namespace abba::base {

// abba/NAME under $XDG_CACHE_HOME, or under ~/.cache.
inline std::filesystem::path cache_folder(const std::string& name) {
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", ".cache"}}) {
    const char* folder = std::getenv(variable);
    if (folder == nullptr || *folder != '/') continue;
    return std::filesystem::path(folder) / below / "abba" / name;
  }
  throw std::invalid_argument("there is no folder for " + name + "; set XDG_CACHE_HOME or HOME");
}

}  // namespace abba::base
