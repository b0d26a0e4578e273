#include "cli/print/layout.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <numeric>

#include "base/config_file.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

constexpr size_t kNarrowest = 20, kGap = 2;
// A column is not wrapped below this, which keeps a speedup and its interval whole.
constexpr size_t kNarrowestColumn = 24;

bool starts_a_character(char byte) { return (byte & 0xc0) != 0x80; }

size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, starts_a_character);
}

size_t bytes_of(std::string_view text, size_t characters) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (starts_a_character(text[i]) && characters-- == 0) return i;
  }
  return text.size();
}

struct Column {
  size_t index = 0, width = 0;
};

size_t width_of_all(const std::vector<Column>& columns, size_t most_for_one = kAnyWidth) {
  return std::accumulate(columns.begin(), columns.end(), size_t{0}, [&](size_t sum, Column column) {
    return sum + kGap + std::min(column.width, most_for_one);
  });
}

void add_table(const std::vector<Row>& rows, std::vector<Column> columns, size_t width,
               Lines& lines) {
  size_t most = std::min(width, std::ranges::max(columns, {}, &Column::width).width);
  while (most > 1 && width_of_all(columns, most) > width) --most;
  for (Column& column : columns) column.width = std::min(column.width, most);
  for (const Row& row : rows) {
    const size_t first = lines.size();
    size_t start = kGap;
    for (const Column& column : columns) {
      const Lines cell = wrapped(row[column.index], column.width, 0);
      lines.resize(std::max(lines.size(), first + cell.size()));
      for (size_t i = 0; i < cell.size(); ++i) {
        std::string& line = lines[first + i];
        if (!cell[i].empty()) line.append(start - characters_in(line), ' ') += cell[i];
      }
      start += column.width + kGap;
    }
  }
}

}  // namespace

size_t width_of(int descriptor) {
  constexpr double kWidest = 10'000;
  const char* columns = std::getenv("COLUMNS");
  if (const auto given = base::parse_number(columns == nullptr ? "" : columns)) {
    return std::max(kNarrowest, static_cast<size_t>(std::min(*given, kWidest)));
  }
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return kAnyWidth;
  return std::max<size_t>(kNarrowest, size.ws_col);
}

Lines wrapped(std::string_view text, size_t width, size_t hanging) {
  const std::string safe = printable(text);
  std::string_view rest = safe;
  Lines lines;
  do {
    const size_t indent = lines.empty() ? 0 : hanging;
    size_t end = bytes_of(rest, width - indent);
    const size_t space = rest.find_last_of(' ', end);
    if (end < rest.size() && space != rest.npos && space > rest.find_first_not_of(' ')) end = space;
    const std::string_view line = rest.substr(0, end);
    lines.emplace_back(indent, ' ') += line.substr(0, line.find_last_not_of(' ') + 1);
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', end), rest.size()));
  } while (!rest.empty());
  return lines;
}

Lines table_lines(const std::vector<Row>& rows, size_t width) {
  Lines lines;
  std::vector<Column> columns;
  for (size_t i = 0; i < rows.front().size(); ++i) {
    const auto known = [&](const Row& row) { return !row[i].empty() && row[i] != kUnknown; };
    if (rows.size() > 1 && std::none_of(rows.begin() + 1, rows.end(), known)) continue;
    Column column{i, 1};
    for (const Row& row : rows)
      column.width = std::max(column.width, characters_in(printable(row[i])));
    const size_t needed =
        width_of_all(columns, kNarrowestColumn) + width_of_all({column}, kNarrowestColumn);
    if (columns.size() > 1 && needed > width) {
      add_table(rows, columns, width, lines);
      lines.emplace_back();
      columns.resize(1);  // The first names the rows.
    }
    columns.push_back(column);
  }
  if (!columns.empty()) add_table(rows, columns, width, lines);
  return lines;
}

}  // namespace abba::cli
