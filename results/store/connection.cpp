#include "results/store/connection.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

namespace abba::results {
namespace {

// What statfs() calls the file systems that several machines can mount.
constexpr auto kNetworkFileSystems = std::to_array<uint32_t>({
    0x6969,      // NFS
    0x517B,      // SMB
    0xFF534D42,  // CIFS
    0xFE534D42,  // SMB2
    0x0BD00BD0,  // Lustre
    0x47504653,  // GPFS
    0x19830326,  // BeeGFS
    0x00C36400,  // Ceph
    0xAAD7AAEA,  // PanFS
    0x18031977,  // WEKA
    0x5346414F,  // OpenAFS
    0x6B414653,  // the kernel's AFS
    0x01161970,  // GFS2
    0x7461636F,  // OCFS2
    0x01021997,  // 9P
    0x65735546,  // FUSE, as for sshfs, GlusterFS and buckets
});

bool is_on_a_network(const std::string& path) {
  struct statfs system {};
  return statfs(path.c_str(), &system) == 0 &&
         std::ranges::count(kNetworkFileSystems, static_cast<uint32_t>(system.f_type)) > 0;
}

// Whether log files that this process made would serve the owner, and could be removed again.
// When root makes them, SQLite gives them to the owner.
bool may_make_log_files(const std::filesystem::path& file) {
  struct stat status {};
  return stat(file.c_str(), &status) == 0 && (status.st_uid == geteuid() || geteuid() == 0) &&
         access(file.c_str(), W_OK) == 0 && access(file.parent_path().c_str(), W_OK) == 0;
}

std::unique_ptr<SQLite::Database> connect(const std::string& name, int flags) {
  // SQLite would count its memory behind one lock, taken for each allocation of every thread.
  [[maybe_unused]] static const int kOnce = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  return std::make_unique<SQLite::Database>(name, flags, kBusyMilliseconds);
}

std::unique_ptr<SQLite::Database> connect_read_only(const std::string& file, const char* option) {
  std::string uri = "file://";
  for (const char letter : file) {
    const bool special = letter == '%' || letter == '?' || letter == '#';
    uri += special ? fmt::format("%{:02X}", int{letter}) : std::string(1, letter);
  }
  return connect(uri + '?' + option,
                 SQLite::OPEN_READONLY | SQLite::OPEN_URI | SQLite::OPEN_NOMUTEX);
}

// A query would make the log files, and closing a descriptor of our own would drop the locks of
// this process's other connections. So the header is read through SQLite's descriptor.
bool uses_write_ahead_log(SQLite::Database& connection) {
  constexpr int kReadVersionOffset = 19;
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection.getHandle(), "main", SQLITE_FCNTL_FILE_POINTER, &file);
  unsigned char version = 0;
  return file->pMethods->xRead(file, &version, 1, kReadVersionOffset) == SQLITE_OK && version == 2;
}

}  // namespace

std::string literal_path(const std::string& path) {
  return path.starts_with("file:") ? "./" + path : path;
}

std::unique_ptr<SQLite::Database> connect_to_write(const std::string& path) {
  auto connection = connect(literal_path(path), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
  if (sqlite3_db_readonly(connection->getHandle(), "main") == 1) {
    throw std::runtime_error("it is read-only");
  }
  return connection;
}

void choose_journal(SQLite::Database& connection, const std::string& path) {
  constexpr int kPause = 10;
  const bool remote = is_on_a_network(path);
  const char* change = remote ? "PRAGMA journal_mode = DELETE" : "PRAGMA journal_mode = WAL";
  // SQLite does not wait on its busy handler for this change, which several first writers can race.
  for (int waited = 0; waited < kBusyMilliseconds; waited += kPause) {
    if (connection.tryExec(change) != SQLITE_BUSY) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(kPause));
  }
  if (remote && uses_write_ahead_log(connection)) {
    throw std::runtime_error(
        "it is on a network file system, where another program keeps it in the unsafe WAL mode");
  }
  // With a log, a commit then survives the death of the process without waiting for the disk.
  if (!remote) connection.exec("PRAGMA synchronous = NORMAL");
}

ChangeWatch::ChangeWatch(std::filesystem::path file)
    : file_(std::move(file)), written_(std::filesystem::last_write_time(file_)) {}

void ChangeWatch::require_unchanged() const {
  if (file_.empty() || std::filesystem::last_write_time(file_) == written_) return;
  throw std::runtime_error(fmt::format(
      "database '{}' was written to while it was being read; try again", file_.string()));
}

ReadConnection connect_to_read(const std::string& path) {
  if (!std::filesystem::exists(path)) throw std::runtime_error("no such file");
  const std::string file = std::filesystem::canonical(path), log = file + "-wal";
  const ChangeWatch watch(file);
  auto read_only = connect_read_only(file, "readonly_shm=1");
  const bool logged = uses_write_ahead_log(*read_only);
  if (may_make_log_files(file) && !(logged && is_on_a_network(file))) {
    // Write access lets the last one out remove the log files, or undo a killed write.
    return {connect(file, SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX)};
  }
  std::error_code no_log;
  const uintmax_t logged_bytes = std::filesystem::file_size(log, no_log);
  if (!logged || (!no_log && std::filesystem::exists(file + "-shm"))) return {std::move(read_only)};
  if (!no_log && logged_bytes > 0) {
    throw std::runtime_error("its -wal file has no -shm file; its owner must open it once");
  }
  // Nobody has it open, so the file holds everything. SQLite's locks would need the log files.
  return {connect_read_only(file, "immutable=1"), watch};
}

}  // namespace abba::results
