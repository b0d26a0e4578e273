#pragma once

// The steps from a database to a table: read the tunes, settle their classes, give them ranges.

#include <span>

#include "results/dispatch/dispatch_table.hpp"
#include "variants/table/table.hpp"

namespace abba::results {

inline Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

struct Offer {
  std::string numerics, fingerprint;

  bool operator==(const Offer&) const = default;
};

struct TunedSite {
  std::string operation, shape, types;
  std::string default_variant, variant;
  std::string replaces;  // The tune's own choice, if its class is not the table's.
  bool pinned = false, idle = false;
  std::map<std::string, Offer> offers;  // By variant, without those that faulted.
  std::map<std::string, std::string> class_winners;
};

struct TunedCell {
  std::string device, model, phase, sampling;
  int64_t batch = 0, context = 0;
  Json backend, evidence;
  std::map<std::string, TunedSite> sites;
};

// Sorted by their fields, in the order above.
std::vector<TunedCell> tuned_cells(Database& database, const DispatchRequest& request,
                                   std::vector<std::string>& warnings);

// Replaces choices until each device, model and site has one numerics class. Returns the table's
// fallbacks, which keep that class where no entry applies.
Json settle_classes(std::span<TunedCell> cells, std::vector<std::string>& warnings);

struct Coverage {
  table::Range batch, context;
};

// Where the choice of `cell` at `site` applies. No two cells' coverages overlap.
Coverage coverage_of(std::span<const TunedCell> cells, const TunedCell& cell,
                     const std::string& site, bool extend);

}  // namespace abba::results
