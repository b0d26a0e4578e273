#include "decode/model/hub.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include "decode/model/checkpoint.hpp"
#include "decode/model/gguf_parts.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kModelFolder = "models--";

bool is_hub_word(std::string_view word) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  return !word.empty() && word.front() != '.' && std::ranges::all_of(word, allowed);
}

// As huggingface_hub finds it.
fs::path hub_cache() {
  for (const auto& [variable, below] : {std::pair("HF_HUB_CACHE", ""),
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HOME", "hub"},
                                        {"XDG_CACHE_HOME", "huggingface/hub"},
                                        {"HOME", ".cache/huggingface/hub"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::path(folder) / below;
  }
  return {};
}

// By its name. A vision encoder is published beside its model, as mmproj-F16.gguf or the like.
bool holds_text_model(const fs::path& gguf, std::string_view weights) {
  std::string stem = fs::path(unsplit_name(gguf)).stem();
  std::ranges::transform(stem, stem.begin(), [](unsigned char letter) {
    return static_cast<char>(letter == '.' ? '-' : std::tolower(letter));
  });
  return stem.find("mmproj") == std::string::npos &&
         (weights.empty() || ("-" + stem).ends_with(fmt::format("-{}", weights)));
}

fs::path main_snapshot(const fs::path& folder) {
  std::string revision;
  std::ifstream(folder / "refs/main") >> revision;
  fs::path snapshot = folder / "snapshots" / revision;
  require(is_hub_word(revision) && fs::is_directory(snapshot), "the cache",
          fmt::format("has no revision 'main' of it; name one of the folders in {:?}",
                      (folder / "snapshots").string()));
  return snapshot;
}

}  // namespace

std::optional<fs::path> hub_folder_of(const std::string& name) {
  const size_t slash = name.find('/');
  if (slash == std::string::npos) return std::nullopt;
  const std::string owner = name.substr(0, slash);
  const std::string model = name.substr(slash + 1);
  if (!is_hub_word(owner) || !is_hub_word(model)) return std::nullopt;
  return hub_cache() / fmt::format("{}{}--{}", kModelFolder, owner, model);
}

bool is_hub_folder(const fs::path& path) {
  return path.filename().string().starts_with(kModelFolder) && fs::is_directory(path / "snapshots");
}

std::optional<std::string> hub_name_of(const fs::path& path) {
  const fs::path snapshots =
      (path.filename() == "config.json" ? path.parent_path() : path).parent_path();
  const fs::path folder = snapshots.parent_path();
  if (snapshots.filename() != "snapshots" || !is_hub_folder(folder)) return std::nullopt;
  std::string name = folder.filename().string().substr(kModelFolder.size());
  const size_t at = name.find("--");
  return at == std::string::npos ? name : name.substr(0, at) + '/' + name.substr(at + 2);
}

fs::path main_model_in(const fs::path& folder, std::string_view weights) {
  fs::path snapshot = main_snapshot(folder);
  if (weights.empty() && has_checkpoint(snapshot)) return snapshot;
  std::set<std::string> models;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(snapshot)) {
    if (entry.path().extension() != ".gguf" || !holds_text_model(entry.path(), weights)) continue;
    models.insert(gguf_parts_of(entry.path()).front().lexically_relative(snapshot));
  }
  if (models.size() > 1) {
    refuse("the cache", fmt::format("has several GGUF models in {:?}; name one of {}",
                                    snapshot.string(), models));
  }
  if (!models.empty()) return snapshot / *models.begin();
  require(
      fs::exists(snapshot / "config.json"), "the cache",
      fmt::format("has neither {} nor a config.json in {:?}",
                  weights.empty() ? "weights" : "a GGUF file of these weights", snapshot.string()));
  return snapshot / "config.json";
}

}  // namespace abba::decode
