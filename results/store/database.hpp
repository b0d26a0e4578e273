#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "results/json.hpp"
#include "results/store/connection.hpp"

namespace SQLite {
class Statement;
}  // namespace SQLite

namespace abba::results {

// An abba database. Only this folder writes SQL: everyone else gets records (select.hpp). Values
// are always bound, never spliced in. An empty string and a non-finite number are stored as NULL.
class Database {
 public:
  enum class Access { kRead, kWrite };

  // Throws std::invalid_argument, and leaves the file as it was, if the file is missing (kRead),
  // unwritable (kWrite), corrupt, another program's or from a newer release.
  Database(std::string path, Access access);
  Database(Database&&) noexcept;
  ~Database();

  const std::string& path() const { return path_; }

  // Runs one statement and returns its rows. Failures are std::runtime_error.
  Json query(const std::string& sql, const std::vector<Json>& parameters = {});
  // Visits the rows one at a time, which is much faster for a long result. The visitor gets the
  // same object each time: it may change its values but not its keys, and must not run the same
  // statement.
  void for_each_row(const std::string& sql, const std::vector<Json>& parameters,
                    const std::function<void(Json& row)>& visit);
  int64_t insert(std::string_view table, const Json& row);
  // Replaces any row with the same key.
  void put(std::string_view table, const Json& row);
  void update(std::string_view table, int64_t id, const Json& changes);
  // All or nothing. Calls may nest.
  void transaction(const std::function<void()>& body);
  // The queries of `body` agree with one another, though others are writing to the file.
  void read_consistently(const std::function<void()>& body);
  // Writes what has been committed to a new file, which needs no write-ahead log.
  void copy_to(const std::string& path);

 private:
  void open(Access access);
  int format();
  void check_integrity();
  void migrate();
  void write_row(std::string_view verb, std::string_view table, const Json& row);
  [[noreturn]] void fail(const std::exception& error) const;

  std::string path_;
  std::unique_ptr<SQLite::Database> connection_;
  ChangeWatch watch_;
  std::map<std::string, std::unique_ptr<SQLite::Statement>> statements_;
};

}  // namespace abba::results
