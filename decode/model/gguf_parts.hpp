#pragma once

// A GGUF model in several files, as llama.cpp splits one: NAME-00001-of-00003.gguf and so on.

#include <filesystem>
#include <memory>

#include "decode/model/gguf_file.hpp"

namespace abba::decode {

// All the parts that `path` is one of, going by its name; or `path` alone.
std::vector<std::filesystem::path> gguf_parts_of(const std::filesystem::path& path);

// NAME.gguf for any of its parts, and otherwise the file's own name.
std::string unsplit_name(const std::filesystem::path& path);

// The first part's metadata and every part's tensors. Their memory is added to `mappings`.
GgufFile read_gguf_parts(const std::filesystem::path& path,
                         std::vector<std::shared_ptr<const void>>& mappings);

}  // namespace abba::decode
