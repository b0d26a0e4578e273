#pragma once

// Models in the local Hugging Face cache: CACHE/models--OWNER--NAME/snapshots/REVISION/FILE.
// Nothing is downloaded.

#include <filesystem>
#include <optional>
#include <string>

namespace abba::decode {

// The folder that the cache would keep "owner/name" in. Nothing for text that is no such name.
std::optional<std::filesystem::path> hub_folder_of(const std::string& name);

// "owner/name", for a snapshot in a cache, or for its config.json.
std::optional<std::string> hub_name_of(const std::filesystem::path& path);

bool is_hub_folder(const std::filesystem::path& path);

// What to load from the main revision in a model's folder: the checkpoint, else its one GGUF model,
// else its config.json. With `weights`: the GGUF model whose name ends in those, else config.json.
std::filesystem::path main_model_in(const std::filesystem::path& folder,
                                    std::string_view weights = {});

}  // namespace abba::decode
