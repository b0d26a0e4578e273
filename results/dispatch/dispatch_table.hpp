#pragma once

// Dispatch tables in their JSON form (docs/dispatch.md). Refusals are std::invalid_argument.

#include "results/store/database.hpp"
#include "results/store/fields.hpp"

namespace abba::results {

struct DispatchRequest {
  std::vector<int64_t> runs;  // If none are named, the tunes of `commit`.
  std::string commit;         // The start of a hash; by default, that of the newest tune.
  bool allow_dirty = false;
  bool extend = false;  // Ranges also reach below the least tuned value, and above the greatest.
};

struct Dispatch {
  Json table;
  std::vector<std::string> warnings;  // Experiments, cells left out, and choices replaced.
};

// From the newest complete tune of each device, model and cell. The same tunes give the same table.
Dispatch dispatch_table(Database& database, const DispatchRequest& request = {});

// The runs that came before a table's: for each of its cells, the tune before the one it took.
std::vector<int64_t> tunes_before(Database& database, const Json& table);

// Reads and checks a table. A refusal names the file.
Json read_dispatch_table(const std::string& path);

// A C++17 header that needs only the standard library.
std::string dispatch_header(const Json& table);

// An entry that differs between two tables.
struct EntryChange {
  enum class Kind { kChanged, kAdded, kRemoved };

  std::string device, model, site;
  bool fallback = false;
  std::string phase, sampling;  // A fallback has none of these four.
  std::optional<int64_t> batch, context;
  Kind change = Kind::kChanged;
  std::vector<std::string> fields;
  Json before, after;  // The entry as each table has it.
  std::string why;

  ABBA_FIELDS(device, model, site, fallback, phase, sampling, batch, context, change, fields,
              before, after, why)
};
NLOHMANN_JSON_SERIALIZE_ENUM(EntryChange::Kind, {{EntryChange::Kind::kChanged, "changed"},
                                                 {EntryChange::Kind::kAdded, "added"},
                                                 {EntryChange::Kind::kRemoved, "removed"}})

struct TableDiff {
  std::vector<EntryChange> changes;
  size_t unchanged = 0;

  ABBA_FIELDS(changes, unchanged)
};

// New evidence alone is no change.
TableDiff dispatch_diff(const Json& before, const Json& after);

}  // namespace abba::results
