#include "dashboards/site_folder.hpp"

#include <fmt/format.h>

#include <cstring>
#include <fstream>
#include <random>
#include <regex>
#include <vector>

#include "base/write_error.hpp"

namespace abba::dashboards {
namespace {

namespace fs = std::filesystem;

bool is_our_index(const fs::path& path) {
  std::string head(1024, '\0');
  if (fs::is_regular_file(path)) std::ifstream(path).read(head.data(), std::ssize(head));
  return head.find(SiteFolder::kGenerator) != std::string::npos;
}

std::string new_subfolder_name() {
  std::random_device random;
  return fmt::format("abba-files-{:08x}{:08x}", random(), random());
}

bool is_our_subfolder(const fs::directory_entry& entry) {
  static const std::regex kName("abba-files-[0-9a-f]{16}");
  return std::regex_match(entry.path().filename().string(), kName) &&
         fs::is_directory(entry.symlink_status());
}

}  // namespace

SiteFolder::SiteFolder(fs::path folder) : folder_(std::move(folder)) {
  const auto refusal = [&](const std::string& why) {
    return std::invalid_argument(
        fmt::format("cannot write a report into '{}': {}", folder_.string(), why));
  };
  try {
    fs::create_directories(folder_);
    lock_.emplace(folder_).take();
    if (fs::exists(fs::symlink_status(folder_ / kIndex)) && !is_our_index(folder_ / kIndex)) {
      throw refusal("its index.html is not from abba; name another folder");
    }
    draft_ = folder_ / new_subfolder_name();
    fs::create_directories(draft_ / "data");
  } catch (const fs::filesystem_error& error) {
    base::throw_write_error(fmt::format("cannot write a report into '{}'", folder_.string()),
                            error.code().value());
  }
}

SiteFolder::~SiteFolder() {
  std::error_code ignored;
  if (!draft_.empty()) fs::remove_all(draft_, ignored);
}

void SiteFolder::write(const fs::path& name, std::string_view content) const {
  std::ofstream file(draft_ / name, std::ios::binary);
  file << content;
  file.close();
  if (!file) {
    throw std::runtime_error(
        fmt::format("cannot write a report into '{}': {}", folder_.string(), std::strerror(errno)));
  }
}

fs::path SiteFolder::publish(std::string_view index) {
  write(kIndex, index);
  fs::rename(draft_ / kIndex, folder_ / kIndex);
  const fs::path published = std::exchange(draft_, {});

  // Those of killed attempts too. One that cannot be removed does the new report no harm.
  const std::vector<fs::directory_entry> entries(fs::directory_iterator(folder_), {});
  for (const fs::directory_entry& entry : entries) {
    std::error_code ignored;
    if (entry.path() != published && is_our_subfolder(entry)) fs::remove_all(entry, ignored);
  }
  return folder_ / kIndex;
}

}  // namespace abba::dashboards
