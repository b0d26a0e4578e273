#pragma once

// Opens an SQLite file in the way that its owner, its folder and its file system allow.

#include <filesystem>
#include <memory>
#include <string>

namespace SQLite {
class Database;
}

namespace abba::results {

// How long a connection waits for another's write.
inline constexpr int kBusyMilliseconds = 60'000;

// `path`, in a form that SQLite does not take for a URI.
std::string literal_path(const std::string& path);

// Failures are std::runtime_error.
std::unique_ptr<SQLite::Database> connect_to_write(const std::string& path);
// A write-ahead log on a local disk. Over a network, where its shared memory is not shared, a
// rollback journal.
void choose_journal(SQLite::Database& connection, const std::string& path);

// Notices a write to a file that is being read without locks.
class ChangeWatch {
 public:
  ChangeWatch() = default;  // It watches nothing.
  explicit ChangeWatch(std::filesystem::path file);

  // Throws std::runtime_error if what has been read may be a mixture of two states.
  void require_unchanged() const;

 private:
  std::filesystem::path file_;
  std::filesystem::file_time_type written_;
};

struct ReadConnection {
  std::unique_ptr<SQLite::Database> connection;
  ChangeWatch watch;  // To be asked after reading.
};

// Makes no file beside a database that is another user's or cannot be written.
ReadConnection connect_to_read(const std::string& path);

}  // namespace abba::results
