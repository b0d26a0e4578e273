#include "decode/model/model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <filesystem>
#include <stdexcept>

#include "decode/model/checkpoint.hpp"
#include "decode/model/gguf_model.hpp"
#include "decode/model/gguf_parts.hpp"
#include "decode/model/hub.hpp"
#include "decode/model/presets.hpp"
#include "decode/model/seeded.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

namespace fs = std::filesystem;

// Results are filed under this name, so a config.json keeps the folder that tells it from others.
std::string short_name(const fs::path& path) {
  if (auto name = hub_name_of(path)) return *name;
  if (path.filename() != "config.json") return unsplit_name(path);
  return (path.parent_path().filename() / path.filename()).string();
}

// `name` if it exists, or else the hub's model of that name.
fs::path locate(const std::string& name) {
  if (fs::exists(name)) return name;
  const std::optional<fs::path> cached = hub_folder_of(name);
  if (cached && fs::exists(*cached)) return *cached;
  throw std::invalid_argument(fmt::format(
      "no such file, folder or preset (the presets are {}){}", fmt::join(preset_names(), ", "),
      cached ? "; if it is on the Hugging Face hub, fetch it with: hf download " + name : ""));
}

// With a last component that is a name, whatever dots and slashes `path` ends in.
fs::path in_full(const fs::path& path) {
  const fs::path full = fs::absolute(path).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

// "NAME:WEIGHTS". A path may have a colon of its own.
std::pair<std::string, std::string> split_weights(const std::string& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos || text.find('/', colon) != std::string::npos ||
      fs::exists(text)) {
    return {text, ""};
  }
  std::string weights = text.substr(colon + 1);
  require(!weights.empty(), "the name of the weights", "is empty");
  std::ranges::transform(weights, weights.begin(), [](unsigned char letter) {
    return static_cast<char>(std::tolower(letter));
  });
  return {text.substr(0, colon), weights};
}

Model load_seeded(Config config, const std::string& name, const std::string& weights) {
  if (!weights.empty()) config.mix = mix_named(weights);
  Model model = seeded_model(config);
  model.name = weights.empty() ? name : name + ":" + weights;
  return model;
}

Model load_named(const std::string& name, const std::string& weights) {
  if (const std::optional<Config> preset = find_preset(name)) {
    return load_seeded(*preset, name, weights);
  }
  fs::path path = locate(name);
  const bool from_hub = is_hub_folder(in_full(path));
  if (from_hub) path = main_model_in(in_full(path), weights);
  const bool is_folder = fs::is_directory(path);
  if (!is_folder && strcasecmp(path.extension().c_str(), ".json") == 0) {
    return load_seeded(read_config(path), short_name(in_full(path)), weights);
  }
  require(weights.empty() || from_hub, "it",
          "has weights of its own; only a preset or a config.json takes others");
  Model model = is_folder ? load_checkpoint(path) : load_gguf(path);
  model.name = short_name(in_full(path));
  return model;
}

}  // namespace

Model load_model(const std::string& name_or_path) {
  const auto failure = [&](std::string_view cause) {
    return std::invalid_argument(fmt::format("model {}: {}", quote(name_or_path), cause));
  };
  try {
    const auto [name, weights] = split_weights(name_or_path);
    return load_named(name, weights);
  } catch (const std::invalid_argument& error) {
    throw failure(error.what());
  } catch (const fs::filesystem_error& error) {
    throw failure(error.code().message());
  }
}

}  // namespace abba::decode
