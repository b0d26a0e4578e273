#pragma once

// How a database's rows hang from its runs, read from SQLite's own foreign keys, so that a new
// table needs no code here.

#include <string>
#include <vector>

namespace SQLite {
class Database;
}

namespace abba::results {

struct TableLayout {
  struct Column {
    std::string name;
    std::string ids_of;  // The table whose ids it holds, its own included; empty for plain data.
  };

  std::string name;
  std::vector<Column> columns;
  std::string id;  // The column that numbers its rows, if one does.
  // A FROM clause that joins each row, as `t`, to its run, as `r`. It ends in a WHERE that takes a
  // JSON list of uids.
  std::string of_runs;
  std::string erase_runs;  // A DELETE that takes the same list.
};

// `runs`, and every table with a chain of NOT NULL references to it, owners first.
std::vector<TableLayout> read_layout(SQLite::Database& connection);

std::string quoted_name(const std::string& name);

}  // namespace abba::results
