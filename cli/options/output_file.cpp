#include "cli/options/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <csignal>

#include "base/write_error.hpp"

namespace abba::cli {

namespace fs = std::filesystem;

namespace {

constexpr mode_t kReadAndWrite = 0666;
constexpr std::string_view kDraftEnd = ".part";

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// A draft is called PATH.PID.part.
void remove_drafts_of_killed_writers(const fs::path& path) {
  const std::string start = path.filename().string() + '.';
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(path), ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(start)) continue;
    pid_t writer = 0;
    const char* end = std::from_chars(&name[start.size()], name.data() + name.size(), writer).ptr;
    if (end == kDraftEnd && writer > 0 && kill(writer, 0) != 0 && errno == ESRCH) {
      fs::remove(entry, ignored);
    }
  }
}

}  // namespace

std::string output_path(const Arguments& arguments, const char* key) {
  std::string path = arguments.text(key);
  if (std::error_code absent; fs::equivalent(path, arguments.text("db"), absent)) {
    throw std::invalid_argument(fmt::format("--{} names the database", key));
  }
  return path;
}

void write_in_pieces(const fs::path& path, const std::function<void(const Sink&)>& produce) {
  const auto require = [&](bool succeeded) {
    const int cause = errno;
    if (!succeeded) base::throw_write_error(fmt::format("cannot write '{}'", path.string()), cause);
  };
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  const bool replace = !fs::exists(status) || fs::is_regular_file(status);
  const fs::path draft =
      replace ? fs::path(fmt::format("{}.{}{}", path.string(), getpid(), kDraftEnd)) : path;
  if (replace) remove_drafts_of_killed_writers(path);

  // A file without a name dies with its writer. Network file systems have none.
  const int unnamed =
      replace ? open(folder_of(path).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kReadAndWrite) : -1;
  std::unique_ptr<FILE, int (*)(FILE*)> file(
      unnamed >= 0 ? fdopen(unnamed, "w") : std::fopen(draft.c_str(), "we"), std::fclose);
  require(file != nullptr);
  try {
    produce([&](std::string_view piece) {
      require(std::fwrite(piece.data(), 1, piece.size(), file.get()) == piece.size());
    });
    require(std::fflush(file.get()) == 0);
    if (unnamed >= 0) {
      fs::remove(draft, ignored);  // That of an earlier process with this id.
      require(linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", unnamed).c_str(), AT_FDCWD,
                     draft.c_str(), AT_SYMLINK_FOLLOW) == 0);
    }
    require(std::fclose(file.release()) == 0);
    require(!replace || std::rename(draft.c_str(), path.c_str()) == 0);
  } catch (...) {
    if (replace) fs::remove(draft, ignored);
    throw;
  }
}

void write_whole(const fs::path& path, const std::string& content) {
  write_in_pieces(path, [&](const Sink& write) { write(content); });
}

}  // namespace abba::cli
