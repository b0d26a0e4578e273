#pragma once

// A Hugging Face config.json, read as transformers reads it.

#include <filesystem>

#include "decode/model/model.hpp"
#include "decode/model/settings.hpp"
#include "decode/model/weight_mix.hpp"

namespace abba::decode {

struct Config {
  Model outline;  // without weights
  bool tied = false;
  Encoding encoding = Encoding::bf16;  // of the matrices, where no checkpoint says otherwise
  std::optional<WeightMix> mix;        // in place of that one encoding
};

Config read_config(const Settings& file);
Config read_config(const std::filesystem::path& path);

}  // namespace abba::decode
