#include "results/store/database.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>
#include <sqlite3.h>

#include <cmath>
#include <cstring>

#include "results/store/schema.hpp"

namespace abba::results {
namespace {

// A check reads the whole file, so past this size damage is reported only when a query meets it.
constexpr int64_t kMostCheckedBytes = int64_t{256} << 20;

void bind(SQLite::Statement& statement, int index, const Json& value) {
  if (value.is_boolean() || value.is_number_integer()) {
    statement.bind(index, value.is_boolean() ? int64_t{value.get<bool>()} : value.get<int64_t>());
  } else if (value.is_number() && std::isfinite(value.get<double>())) {
    statement.bind(index, value.get<double>());
  } else if (value.is_string() && !value.get_ref<const std::string&>().empty()) {
    statement.bind(index, value.get_ref<const std::string&>());
  } else if (value.is_structured()) {
    statement.bind(index, to_text(value));
  } else {
    statement.bind(index);
  }
}

std::string declared_type(const SQLite::Statement& statement, int column) {
  try {
    return statement.getColumnDeclaredType(column);
  } catch (const SQLite::Exception&) {
    return {};  // The column is an expression.
  }
}

Json decode(const SQLite::Column& value, std::string_view type) {
  if (value.isNull()) return nullptr;
  if (type == "BOOLEAN") return value.getInt() != 0;
  if (type == "JSON") return parse_json(value.getString());
  if (value.isInteger()) return value.getInt64();
  if (value.isFloat()) return value.getDouble();
  return value.getString();
}

}  // namespace

Database::Database(std::string path, Access access) : path_(std::move(path)) {
  try {
    open(access);
  } catch (const std::runtime_error& error) {
    const std::string why = fmt::format("cannot use database '{}': {}", path_, error.what());
    const auto* own = dynamic_cast<const SQLite::Exception*>(&error);
    const int code = own == nullptr ? SQLITE_OK : own->getErrorCode();
    if (code == SQLITE_FULL || code == SQLITE_IOERR) throw std::runtime_error(why);
    throw std::invalid_argument(why);
  }
}

Database::Database(Database&&) noexcept = default;
Database::~Database() = default;

void Database::open(Access access) {
  const bool writing = access == Access::kWrite;
  if (path_.empty()) throw std::runtime_error("its name is empty");
  if (writing) {
    connection_ = connect_to_write(path_);
  } else {
    ReadConnection reader = connect_to_read(path_);
    connection_ = std::move(reader.connection);
    watch_ = reader.watch;
  }
  const int found = format();
  if (writing) {
    check_integrity();
    choose_journal(*connection_, path_);
  } else if (found == 0) {
    connection_ = std::make_unique<SQLite::Database>(":memory:", SQLite::OPEN_READWRITE);
  }
  if (found < std::ssize(migrations())) migrate();
  connection_->exec("PRAGMA foreign_keys = ON");
}

int Database::format() {
  // One statement, so that another process cannot create the schema between the three readings.
  SQLite::Statement header(*connection_,
                           "SELECT application_id, user_version, (SELECT count(*) FROM "
                           "sqlite_master) FROM pragma_application_id, pragma_user_version");
  header.executeStep();
  const int found = header.getColumn(1).getInt();
  const bool empty = found == 0 && header.getColumn(2).getInt() == 0;
  if (!empty && (header.getColumn(0).getInt() != kApplicationId || found < 1)) {
    throw std::runtime_error("it belongs to another program");
  }
  if (found > std::ssize(migrations())) {
    throw std::runtime_error(
        fmt::format("it has format {}, from a newer abba; this one reads format {}", found,
                    migrations().size()));
  }
  return found;
}

void Database::check_integrity() {
  const int64_t bytes =
      connection_
          ->execAndGet("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
          .getInt64();
  if (bytes > kMostCheckedBytes) return;
  if (connection_->execAndGet("PRAGMA quick_check(1)").getString() != "ok") {
    throw std::runtime_error("it is corrupt");
  }
}

void Database::migrate() {
  connection_->exec("BEGIN IMMEDIATE");  // On a failure, closing the connection rolls back.
  for (const char* script : migrations().subspan(format())) connection_->exec(script);
  connection_->exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                                kApplicationId, migrations().size()));
}

void Database::fail(const std::exception& error) const {
  std::string why = error.what();
  const int system_error = sqlite3_system_errno(connection_->getHandle());
  if (connection_->getErrorCode() == SQLITE_IOERR && system_error != 0) {
    why += fmt::format(" ({})", std::strerror(system_error));
  }
  const std::string message = fmt::format("database '{}': {}", path_, why);
  const int code = connection_->getErrorCode();
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) throw std::invalid_argument(message);
  throw std::runtime_error(message);
}

void Database::for_each_row(const std::string& sql, const std::vector<Json>& parameters,
                            const std::function<void(Json& row)>& visit) {
  try {
    auto& statement = statements_[sql];
    if (!statement) statement = std::make_unique<SQLite::Statement>(*connection_, sql);
    statement->tryReset();
    for (int i = 0; i < std::ssize(parameters); ++i) bind(*statement, i + 1, parameters[i]);

    Json row;
    std::vector<std::pair<Json*, std::string>> fields;  // with their declared types
    while (statement->executeStep()) {
      for (int i = 0; i < statement->getColumnCount(); ++i) {
        if (i == std::ssize(fields)) {
          fields.emplace_back(&row[statement->getColumnName(i)], declared_type(*statement, i));
        }
        *fields[i].first = decode(statement->getColumn(i), fields[i].second);
      }
      visit(row);
    }
  } catch (const SQLite::Exception& error) {
    watch_.require_unchanged();  // A change can look like damage.
    fail(error);
  }
  watch_.require_unchanged();
}

Json Database::query(const std::string& sql, const std::vector<Json>& parameters) {
  Json rows = Json::array();
  for_each_row(sql, parameters, [&](Json& row) {
    Json& kept = rows.emplace_back();
    for (auto field = row.begin(); field != row.end(); ++field)
      kept[field.key()] = std::move(*field);
  });
  return rows;
}

void Database::write_row(std::string_view verb, std::string_view table, const Json& row) {
  std::string columns, marks;
  for (auto item = row.begin(); item != row.end(); ++item) {
    columns += ',' + item.key();
    marks += ",?";
  }
  query(fmt::format("{} INTO {} ({}) VALUES ({})", verb, table, columns.substr(1), marks.substr(1)),
        std::vector<Json>(row.begin(), row.end()));
}

int64_t Database::insert(std::string_view table, const Json& row) {
  write_row("INSERT", table, row);
  return connection_->getLastInsertRowid();
}

void Database::put(std::string_view table, const Json& row) { write_row("REPLACE", table, row); }

void Database::update(std::string_view table, int64_t id, const Json& changes) {
  std::string assignments;
  for (auto item = changes.begin(); item != changes.end(); ++item) {
    assignments += ',' + item.key() + "=?";
  }
  std::vector<Json> values(changes.begin(), changes.end());
  values.emplace_back(id);
  query(fmt::format("UPDATE {} SET {} WHERE id = ?", table, assignments.substr(1)), values);
}

void Database::transaction(const std::function<void()>& body) {
  if (sqlite3_get_autocommit(connection_->getHandle()) == 0) return body();
  query("BEGIN IMMEDIATE");
  try {
    body();
    query("COMMIT");
  } catch (...) {
    connection_->tryExec("ROLLBACK");  // After a full disk, SQLite has rolled back already.
    throw;
  }
}

void Database::read_consistently(const std::function<void()>& body) {
  query("BEGIN");
  try {
    body();
  } catch (...) {
    connection_->tryExec("ROLLBACK");  // After a failure, SQLite may have done so already.
    throw;
  }
  query("ROLLBACK");
}

void Database::copy_to(const std::string& path) { query("VACUUM INTO ?", {literal_path(path)}); }

}  // namespace abba::results
