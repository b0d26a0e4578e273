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

Model load_path(const fs::path& path) {
  if (fs::is_directory(path)) return load_checkpoint(path);
  if (strcasecmp(path.extension().c_str(), ".json") == 0) return seeded_model(read_config(path));
  return load_gguf(path);
}

}  // namespace

Model load_model(const std::string& name_or_path) {
  const auto failure = [&](std::string_view cause) {
    return std::invalid_argument(fmt::format("model {}: {}", quote(name_or_path), cause));
  };
  try {
    if (const std::optional<Config> preset = find_preset(name_or_path)) {
      Model model = seeded_model(*preset);
      model.name = name_or_path;
      return model;
    }
    fs::path path = locate(name_or_path);
    if (is_hub_folder(in_full(path))) path = main_model_in(in_full(path));
    Model model = load_path(path);
    model.name = short_name(in_full(path));
    return model;
  } catch (const std::invalid_argument& error) {
    throw failure(error.what());
  } catch (const fs::filesystem_error& error) {
    throw failure(error.code().message());
  }
}

}  // namespace abba::decode
