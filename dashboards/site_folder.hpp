#pragma once

#include <filesystem>
#include <string_view>

#include "base/file_lock.hpp"

namespace abba::dashboards {

// A report is index.html and one subfolder, whose name is new each time. So renaming index.html
// replaces the whole site at once, and no browser or cache can mix the files of two reports.
class SiteFolder {
 public:
  static constexpr std::string_view kIndex = "index.html";
  // What tells our index.html from anyone else's.
  static constexpr std::string_view kGenerator = R"(<meta name="generator" content="abba report">)";

  // Waits for another report into this folder. Throws std::invalid_argument if it cannot be
  // written, or holds someone else's index.html.
  explicit SiteFolder(std::filesystem::path folder);
  // Removes a draft that was not published.
  ~SiteFolder();

  std::string draft_name() const { return draft_.filename(); }
  void write(const std::filesystem::path& name, std::string_view content) const;
  // Removes the earlier reports' subfolders, and returns the path of index.html.
  std::filesystem::path publish(std::string_view index);

 private:
  std::filesystem::path folder_, draft_;
  std::optional<base::FileLock> lock_;
};

}  // namespace abba::dashboards
