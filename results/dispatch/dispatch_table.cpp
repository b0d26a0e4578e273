#include "results/dispatch/dispatch_table.hpp"

#include "results/dispatch/tuned_cell.hpp"
#include "results/reports/json.hpp"
#include "variants/table/json_table.hpp"

namespace abba::results {
namespace {

Json axis(table::Range range, int64_t tuned) {
  return {{"first", range.first}, {"last", range.last}, {"tuned", tuned}};
}

Json entry_of(const TunedCell& cell, const std::string& name, const Coverage& coverage) {
  const TunedSite& site = cell.sites.at(name);
  const Offer& offer = site.offers.at(site.variant);
  Json entry = {{"device", cell.device},
                {"model", cell.model},
                {"backend", json_of(cell.backend)},
                {"phase", cell.phase},
                {"sampling", cell.sampling},
                {"site", name},
                {"operation", json_of(site.operation)},
                {"shape", json_of(site.shape)},
                {"types", json_of(site.types)},
                {"batch", axis(coverage.batch, cell.batch)},
                {"context", axis(coverage.context, cell.context)},
                {"variant", site.variant},
                {"numerics", json_of(offer.numerics)},
                {"fingerprint", json_of(offer.fingerprint)},
                {"evidence", json_of(cell.evidence)}};
  entry["evidence"].update(
      {{"pinned", site.pinned}, {"idle", site.idle}, {"replaces", json_of(site.replaces)}});
  return entry;
}

}  // namespace

Dispatch dispatch_table(Database& database, const DispatchRequest& request) {
  Dispatch dispatch{.table = {{"format", table::kFormat}, {"entries", Json::array()}}};
  std::vector<TunedCell> cells = tuned_cells(database, request, dispatch.warnings);
  dispatch.table["fallbacks"] = json_of(settle_classes(cells, dispatch.warnings));
  Json kernels = Json::array();
  for (const TunedCell& cell : cells) {
    for (const auto& [name, site] : cell.sites) {
      dispatch.table["entries"].push_back(
          entry_of(cell, name, coverage_of(cells, cell, name, request.extend)));
      add_user_kernel(kernels, cell, name, site.variant);
    }
  }
  if (!kernels.empty()) dispatch.table["kernels"] = kernels;
  return dispatch;
}

Json read_dispatch_table(const std::string& path) {
  try {
    Json document = read_json_file(path);
    const table::JsonTable checked(document);
    return document;
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(path + ": " + error.what());
  }
}

}  // namespace abba::results
