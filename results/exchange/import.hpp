#pragma once

#include "results/store/imports.hpp"

namespace abba::results {

// Tells the format by the content, which may be gzipped. Refuses with std::invalid_argument.
Import read_import(const std::filesystem::path& path);

}  // namespace abba::results
