#include "results/store/merge_layout.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace abba::results {
namespace {

struct DeclaredColumn {
  std::string name, parent, parent_column;
  bool required = false;
  bool is_row_number = false;  // The table's INTEGER PRIMARY KEY.
};
using Declarations = std::map<std::string, std::vector<DeclaredColumn>>;

Declarations read_declarations(SQLite::Database& connection) {
  // A reference that names no column means the parent's primary key.
  SQLite::Statement rows(connection, R"sql(
      SELECT lower(t.name), lower(c.name), lower(k."table"),
             lower(coalesce(k."to",
                            (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1))),
             c."notnull" OR c.pk > 0,
             c.pk = 1 AND upper(c.type) = 'INTEGER'
               AND (SELECT max(pk) FROM pragma_table_info(t.name)) = 1
      FROM sqlite_master t JOIN pragma_table_info(t.name) c
      LEFT JOIN pragma_foreign_key_list(t.name) k ON k."from" = c.name
      WHERE t.type = 'table' GROUP BY t.name, c.cid ORDER BY t.name, c.cid)sql");
  Declarations tables;
  while (rows.executeStep()) {
    tables[rows.getColumn(0).getString()].push_back(
        {rows.getColumn(1).getString(), rows.getColumn(2).getString(),
         rows.getColumn(3).getString(), rows.getColumn(4).getInt() != 0,
         rows.getColumn(5).getInt() != 0});
  }
  return tables;
}

// Follows references to the table that gives out the ids: those of `tunings` are ids of `cells`.
std::string ids_of(const Declarations& tables, std::string table, const DeclaredColumn* column) {
  for (size_t steps = 0; !column->parent.empty(); ++steps) {
    const auto parent = tables.find(column->parent);
    if (parent == tables.end() || steps > tables.size()) return "";
    const auto next =
        std::ranges::find(parent->second, column->parent_column, &DeclaredColumn::name);
    if (next == parent->second.end()) return "";
    table = parent->first;
    column = &*next;
  }
  return column->is_row_number ? table : "";
}

struct Table {
  TableLayout layout;
  TableLayout::Column owner;
};

std::map<std::string, Table> tables_of(const Declarations& declarations) {
  std::map<std::string, Table> tables;
  for (const auto& [name, columns] : declarations) {
    Table& table = tables[name];
    table.layout.name = name;
    for (const DeclaredColumn& declared : columns) {
      const TableLayout::Column column{declared.name, ids_of(declarations, name, &declared)};
      table.layout.columns.push_back(column);
      if (declared.parent.empty() && declared.is_row_number) table.layout.id = column.name;
      const bool may_own = declared.required && !column.ids_of.empty() && column.ids_of != name;
      if (may_own && table.owner.name.empty()) table.owner = column;
    }
  }
  return tables;
}

std::string of_runs(const std::map<std::string, Table>& tables, const Table* table) {
  std::string sql = fmt::format("FROM {} t", quoted_name(table->layout.name)), alias = "t";
  for (int depth = 1; table->layout.name != "runs"; ++depth) {
    const Table& owner = tables.at(table->owner.ids_of);
    sql += fmt::format(" JOIN {0} t{1} ON t{1}.{2} = {3}.{4}", quoted_name(owner.layout.name),
                       depth, quoted_name(owner.layout.id), alias, quoted_name(table->owner.name));
    alias = fmt::format("t{}", depth);
    table = &owner;
  }
  return fmt::format(
      "{} JOIN runs r ON r.id = {}.id WHERE r.uid IN (SELECT value FROM json_each(?))", sql, alias);
}

}  // namespace

std::string quoted_name(const std::string& name) {
  std::string quoted = "\"";
  for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::vector<TableLayout> read_layout(SQLite::Database& connection) {
  const std::map<std::string, Table> tables = tables_of(read_declarations(connection));
  std::vector<TableLayout> ordered;
  if (!tables.contains("runs")) return ordered;
  const auto add = [&](const Table& table, const std::string& column, const Table& owner) {
    TableLayout& layout = ordered.emplace_back(table.layout);
    layout.of_runs = of_runs(tables, &table);
    layout.erase_runs =
        fmt::format("DELETE FROM {} WHERE {} IN (SELECT t.{} {})", quoted_name(layout.name),
                    quoted_name(column), quoted_name(owner.layout.id), of_runs(tables, &owner));
  };
  add(tables.at("runs"), "id", tables.at("runs"));
  for (size_t next = 0; next < ordered.size(); ++next) {
    const Table& owner = tables.at(ordered[next].name);
    for (const auto& [name, table] : tables) {
      if (name != "runs" && table.owner.ids_of == owner.layout.name) {
        add(table, table.owner.name, owner);
      }
    }
  }
  return ordered;
}

}  // namespace abba::results
