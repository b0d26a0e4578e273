#include "decode/model/gguf_parts.hpp"

#include <fmt/format.h>

#include <charconv>

#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

namespace fs = std::filesystem;

struct SplitName {
  std::string stem;
  int parts = 0;

  [[nodiscard]] std::string part(int index) const {
    return fmt::format("{}-{:05}-of-{:05}.gguf", stem, index + 1, parts);
  }
};

std::optional<SplitName> split_name_of(const fs::path& path) {
  constexpr std::string_view kEnd = "-00001-of-00003.gguf";
  const std::string name = path.filename();
  if (name.size() < kEnd.size()) return std::nullopt;
  SplitName split{name.substr(0, name.size() - kEnd.size())};
  const auto number_at = [&](size_t offset) {
    int number = 0;
    const char* digits = name.data() + split.stem.size() + offset;
    std::from_chars(digits, digits + 5, number);
    return number;
  };
  const int own = number_at(kEnd.find("00001"));
  split.parts = number_at(kEnd.find("00003"));
  if (own < 1 || own > split.parts || split.part(own - 1) != name) return std::nullopt;
  return split;
}

GgufFile read_mapped(const fs::path& path, std::vector<std::shared_ptr<const void>>& mappings) {
  const auto mapping = std::make_shared<const MappedFile>(path);
  mappings.push_back(mapping);
  return read_gguf(*mapping);
}

GgufFile read_part(const std::vector<fs::path>& parts, int index,
                   std::vector<std::shared_ptr<const void>>& mappings) {
  const std::string label = "part " + quote(parts[index].filename().string());
  require(fs::exists(parts[index]), label, "is missing");
  try {
    GgufFile part = read_mapped(parts[index], mappings);
    for (const auto& [key, named] :
         {std::pair("split.no", index), {"split.count", static_cast<int>(parts.size())}}) {
      if (part.metadata.count(key) != named) part.metadata.reject(key, "differs from its name");
    }
    return part;
  } catch (const std::invalid_argument& error) {
    refuse(label + ":", error.what());
  }
}

}  // namespace

std::vector<fs::path> gguf_parts_of(const fs::path& path) {
  const std::optional<SplitName> split = split_name_of(path);
  if (!split) return {path};
  std::vector<fs::path> parts(split->parts);
  for (int i = 0; i < split->parts; ++i) parts[i] = path.parent_path() / split->part(i);
  return parts;
}

std::string unsplit_name(const fs::path& path) {
  const std::optional<SplitName> split = split_name_of(path);
  return split && split->parts > 1 ? split->stem + ".gguf" : path.filename().string();
}

GgufFile read_gguf_parts(const fs::path& path, std::vector<std::shared_ptr<const void>>& mappings) {
  GgufFile named = read_mapped(path, mappings);
  // A merged file keeps the key, with a count of 0.
  if (named.metadata.count("split.count", 1) <= 1) return named;
  const std::vector<fs::path> parts = gguf_parts_of(path);
  if (parts.size() == 1) {
    named.metadata.reject("split.count",
                          "marks one of several files, but its name does not end as in "
                          "-00001-of-00002.gguf");
  }
  GgufFile whole = read_part(parts, 0, mappings);
  for (int index = 1; index < std::ssize(parts); ++index) {
    const TensorTable more = read_part(parts, index, mappings).tensors;
    for (const std::string& name : more.leftovers()) whole.tensors.add(name, more.at(name));
  }
  return whole;
}

}  // namespace abba::decode
