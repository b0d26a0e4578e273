#pragma once

#include "results/store/database.hpp"

namespace abba::dashboards {

using results::Json;

// A data file of the site. It is a script, since a page under file:// may load nothing else, and it
// hands one object to site/data.js.
class DataScript {
 public:
  // Every query gets these parameters.
  explicit DataScript(results::Database& database, std::vector<Json> parameters = {})
      : database_(database), parameters_(std::move(parameters)) {}

  // A list with an object for each row of `query`, holding the `columns` that commas separate.
  // SQLite writes the text, several times faster than by way of Json. Booleans are 0 or 1, and JSON
  // columns stay text.
  void add_rows(std::string_view name, std::string_view columns, std::string_view query);
  void add(std::string_view name, const Json& value);
  void add(std::string_view name, const DataScript& inner);

  std::string text() const { return "receive({\n" + members_ + "});\n"; }

 private:
  results::Database& database_;
  std::vector<Json> parameters_;
  std::string members_;
};

}  // namespace abba::dashboards
