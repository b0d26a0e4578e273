#pragma once

#include "results/store/rows/pages.hpp"

namespace abba::dashboards {

using results::Json;

// A data file of the site. It is a script, since a page under file:// may load nothing else, and it
// hands one object to site/data.js.
class DataScript {
 public:
  // Each table becomes a list with an object for each row.
  void add(const results::PageTables& tables);
  void add(std::string_view name, const Json& value);
  void add(std::string_view name, const DataScript& inner);

  std::string text() const { return "receive({\n" + members_ + "});\n"; }

 private:
  std::string members_;
};

}  // namespace abba::dashboards
