#pragma once

// The steps from a database to a table: read the tunes, settle their classes, give them ranges.

#include <span>

#include "results/dispatch/dispatch_table.hpp"
#include "results/store/rows/table_tunes.hpp"
#include "variants/table/table.hpp"

namespace abba::results {

struct Offer {
  std::string numerics, fingerprint;

  bool operator==(const Offer&) const = default;
};

struct TunedSite : ChosenSite {
  std::string replaces;                 // The tune's own choice, if its class is not the table's.
  std::map<std::string, Offer> offers;  // By variant, without those that faulted.
  std::map<std::string, std::string> class_winners;
};

struct TunedCell {
  std::string device, model, phase, sampling;
  int64_t batch = 0, context = 0;
  std::string backend;
  Evidence evidence;
  std::map<std::string, TunedSite> sites;
  sdk::Environment environment;
};

// Sorted by their fields, in the order above.
std::vector<TunedCell> tuned_cells(Database& database, const DispatchRequest& request,
                                   std::vector<std::string>& warnings);

// Keeps a site's numerics class where no entry applies.
struct Fallback {
  std::string device, model, backend, site, operation, variant, numerics, fingerprint;

  ABBA_FIELDS(device, model, backend, site, operation, variant, numerics, fingerprint)
};

// Replaces choices until each device, model and site has one numerics class.
std::vector<Fallback> settle_classes(std::span<TunedCell> cells,
                                     std::vector<std::string>& warnings);

// Adds `variant` to a table's list of kernels, or the site's shapes to it, if it is a user's.
void add_user_kernel(Json& kernels, const TunedCell& cell, const std::string& site,
                     const std::string& variant);

struct Coverage {
  table::Range batch, context;
};

// Where the choice of `cell` at `site` applies. No two cells' coverages overlap.
Coverage coverage_of(std::span<const TunedCell> cells, const TunedCell& cell,
                     const std::string& site, bool extend);

}  // namespace abba::results
