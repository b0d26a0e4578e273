#pragma once

#include <filesystem>

#include "decode/model/model.hpp"

namespace abba::decode {

// A GGUF file, or any part of a split one, of an architecture that has a `gguf_name`.
Model load_gguf(const std::filesystem::path& path);

}  // namespace abba::decode
