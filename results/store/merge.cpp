#include "results/store/merge.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sqlite3.h>

#include <deque>
#include <map>
#include <unordered_map>

#include "results/store/database.hpp"
#include "results/store/merge_layout.hpp"

namespace abba::results {
namespace {

using Uids = std::vector<std::string>;

SQLite::Statement for_runs(SQLite::Database& connection, const std::string& sql, const Uids& uids) {
  SQLite::Statement statement(connection, sql);
  statement.bind(1, to_text(uids));
  return statement;
}

// Keeps the type that SQLite stored, so that a copy is exact.
void bind_copy(SQLite::Statement& statement, int index, const SQLite::Column& value) {
  switch (value.getType()) {
    case SQLITE_INTEGER: return statement.bind(index, value.getInt64());
    case SQLITE_FLOAT: return statement.bind(index, value.getDouble());
    case SQLITE_TEXT: return statement.bind(index, value.getString());
    case SQLITE_BLOB: return statement.bind(index, value.getString().data(), value.getBytes());
    default: return statement.bind(index);
  }
}

// Merges one source, inside a transaction of each database.
class Merger {
 public:
  Merger(SQLite::Database& source, SQLite::Database& target, const std::function<void()>& check)
      : source_(source), target_(target), check_(check), tables_(read_layout(source)) {}

  Merged run(const std::optional<std::set<std::string>>& only) {
    if (tables_.empty()) return {};
    Uids shared, copied, replaced;
    Merged merged;
    for (SQLite::Statement runs(source_, "SELECT uid FROM runs"); runs.executeStep();) {
      const std::string uid = runs.getColumn(0).getString();
      const bool known = progress(target_, uid).has_value();
      if (known) shared.push_back(uid);
      if (only && !only->contains(uid)) continue;
      if (known && !is_further(uid)) {
        ++merged.unchanged;
        continue;
      }
      copied.push_back(uid);
      if (known) replaced.push_back(uid);
      ++(known ? merged.updated : merged.added);
    }
    if (copied.empty()) return merged;

    for (const TableLayout& table : tables_) {
      if (!table.id.empty()) number_rows(table, shared, copied);
    }
    for (auto table = tables_.rbegin(); table != tables_.rend() && !replaced.empty(); ++table) {
      for_runs(target_, table->erase_runs, replaced).exec();
    }
    for (const TableLayout& table : tables_) copy_rows(table, copied);
    if (ids_were_lost_ && SQLite::Statement(target_, "PRAGMA foreign_key_check").executeStep()) {
      throw std::invalid_argument("it lacks rows of a run that other runs here refer to");
    }
    return merged;
  }

 private:
  struct Progress {
    bool complete = false;
    double seconds = 0;
    int64_t rows = 0;
    std::string finished;

    auto operator<=>(const Progress&) const = default;  // NOLINT(modernize-use-nullptr)
  };

  static std::optional<Progress> progress(SQLite::Database& connection, const std::string& uid) {
    SQLite::Statement run(connection,
                          "SELECT state = 'complete', seconds, finished FROM runs WHERE uid = ?");
    run.bind(1, uid);
    if (!run.executeStep()) return std::nullopt;
    return Progress{run.getColumn(0).getInt() != 0, run.getColumn(1).getDouble(), 0,
                    run.getColumn(2).getString()};
  }

  int64_t count_rows(SQLite::Database& connection, const std::string& uid) const {
    int64_t rows = 0;
    for (const TableLayout& table : tables_) {
      SQLite::Statement count = for_runs(connection, "SELECT count(*) " + table.of_runs, {uid});
      count.executeStep();
      rows += count.getColumn(0).getInt64();
    }
    return rows;
  }

  bool is_further(const std::string& uid) const {
    Progress theirs = progress(source_, uid).value(), ours = progress(target_, uid).value();
    if (ours.complete) return false;
    if (!theirs.complete && theirs.seconds == ours.seconds) {
      theirs.rows = count_rows(source_, uid);
      ours.rows = count_rows(target_, uid);
    }
    return theirs > ours;
  }

  // A run only ever appends to a table with ids, so its nth row is the same in every copy.
  void number_rows(const TableLayout& table, const Uids& shared, const Uids& copied) {
    const std::string id = quoted_name(table.id);
    const std::string sql = fmt::format("SELECT r.uid, t.{} {} ORDER BY 2", id, table.of_runs);
    std::map<std::string, std::deque<int64_t>> ours;
    for (auto rows = for_runs(target_, sql, shared); rows.executeStep();) {
      ours[rows.getColumn(0).getString()].push_back(rows.getColumn(1).getInt64());
    }
    auto& ids = ids_[table.name];
    for (auto rows = for_runs(source_, sql, shared); rows.executeStep();) {
      std::deque<int64_t>& unmatched = ours[rows.getColumn(0).getString()];
      if (unmatched.empty()) continue;
      ids[rows.getColumn(1).getInt64()] = unmatched.front();
      unmatched.pop_front();
    }
    for (const std::string& uid : copied) ids_were_lost_ = ids_were_lost_ || !ours[uid].empty();

    int64_t last =
        target_.execAndGet(fmt::format("SELECT max({}) FROM {}", id, quoted_name(table.name)))
            .getInt64();
    for (auto rows = for_runs(source_, sql, copied); rows.executeStep();) {
      if (ids.try_emplace(rows.getColumn(1).getInt64(), last + 1).second) ++last;
    }
  }

  void copy_rows(const TableLayout& table, const Uids& uids) {
    std::vector<std::string> names;
    for (const auto& column : table.columns) names.push_back(quoted_name(column.name));
    auto rows = for_runs(
        source_, fmt::format("SELECT t.{} {}", fmt::join(names, ", t."), table.of_runs), uids);
    SQLite::Statement insert(target_, fmt::format("INSERT INTO {} ({}) VALUES ({})",
                                                  quoted_name(table.name), fmt::join(names, ", "),
                                                  fmt::join(std::vector(names.size(), '?'), ",")));
    while (rows.executeStep()) {
      check_();
      for (int i = 0; i < std::ssize(names); ++i) {
        const SQLite::Column value = rows.getColumn(i);
        if (table.columns[i].ids_of.empty() || value.isNull()) {
          bind_copy(insert, i + 1, value);
        } else {
          insert.bind(i + 1, new_id(table, table.columns[i], value.getInt64()));
        }
      }
      insert.exec();
      insert.reset();
    }
  }

  int64_t new_id(const TableLayout& table, const TableLayout::Column& column, int64_t id) {
    const auto& ids = ids_[column.ids_of];
    if (const auto found = ids.find(id); found != ids.end()) return found->second;
    throw std::invalid_argument(fmt::format("{}.{} refers to row {} of {}, which is missing",
                                            table.name, column.name, id, column.ids_of));
  }

  SQLite::Database& source_;
  SQLite::Database& target_;
  const std::function<void()>& check_;
  std::vector<TableLayout> tables_;
  std::map<std::string, std::unordered_map<int64_t, int64_t>> ids_;  // Theirs to ours, by table.
  bool ids_were_lost_ = false;
};

Merged merge_one(SQLite::Database& target, const MergeSource& from,
                 const std::function<void()>& check) {
  const ReadConnection reader = connect_to_read(from.path);
  SQLite::Database& source = *reader.connection;
  source.exec("BEGIN");  // One state of it, even while a run writes.
  // The check reads the whole file, which is too much for a few runs of a large one.
  if (!from.only && source.execAndGet("PRAGMA quick_check(1)").getString() != "ok") {
    throw std::invalid_argument("it is corrupt");
  }
  const Merged merged = Merger(source, target, check).run(from.only);
  reader.watch.require_unchanged();
  return merged;
}

}  // namespace

std::vector<Merged> merge(const std::string& target, const std::vector<MergeSource>& sources,
                          const std::function<void()>& check) {
  for (const MergeSource& source : sources) {
    const Database readable(source.path, Database::Access::kRead);
    if (std::error_code absent; std::filesystem::equivalent(source.path, target, absent)) {
      throw std::invalid_argument(fmt::format("cannot merge '{}' into itself", source.path));
    }
  }
  const Database writable(target, Database::Access::kWrite);

  std::vector<Merged> merged;
  const auto failure = [&](const char* why) {
    const bool in_one = merged.size() < sources.size();
    return fmt::format("cannot merge {}into '{}': {}; nothing was merged",
                       in_one ? "'" + sources[merged.size()].path + "' " : "", target, why);
  };
  try {
    // Foreign keys stay unenforced, since a replaced run is gone for a moment, and every reference
    // is looked up anyway. Closing the connection rolls back.
    SQLite::Database connection(literal_path(target), SQLite::OPEN_READWRITE, kBusyMilliseconds);
    connection.exec("PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE");
    for (const MergeSource& source : sources)
      merged.push_back(merge_one(connection, source, check));
    connection.exec("COMMIT");
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(failure(error.what()));
  } catch (const SQLite::Exception& error) {
    const int code = error.getErrorCode();
    if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_BUSY) {
      throw std::runtime_error(failure(error.what()));
    }
    throw std::invalid_argument(failure(error.what()));
  }
  return merged;
}

}  // namespace abba::results
