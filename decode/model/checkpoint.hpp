#pragma once

#include <filesystem>

#include "decode/model/model.hpp"

namespace abba::decode {

// Whether the folder has safetensors weights, or an index of them.
bool has_checkpoint(const std::filesystem::path& folder);

// A folder with a config.json and safetensors weights, as transformers or MLX saves it.
Model load_checkpoint(const std::filesystem::path& folder);

}  // namespace abba::decode
