#include "cli/options/output_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace abba::cli {

namespace fs = std::filesystem;

std::string output_path(const Arguments& arguments, const char* key) {
  std::string path = arguments.text(key);
  if (std::error_code absent; fs::equivalent(path, arguments.text("db"), absent)) {
    throw std::invalid_argument(fmt::format("--{} names the database", key));
  }
  return path;
}

void write_whole(const fs::path& path, const std::string& content) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  const bool replace = !fs::exists(status) || fs::is_regular_file(status);
  const fs::path draft =
      replace ? fs::path(fmt::format("{}.{}.part", path.string(), getpid())) : path;
  std::ofstream file(draft, std::ios::binary);
  file << content;
  file.close();
  if (file && (!replace || std::rename(draft.c_str(), path.c_str()) == 0)) return;
  const std::string why = std::strerror(errno);
  if (replace) fs::remove(draft, error);
  throw std::invalid_argument(fmt::format("cannot write '{}': {}", path.string(), why));
}

}  // namespace abba::cli
