#include "results/store/comparison_records.hpp"

namespace abba::results {
namespace {

void put_state(Json& row, const std::string& side, const SiteState& state) {
  const auto list = [](const auto& values) { return values.empty() ? Json() : Json(values); };
  row["variant_" + side] = state.variant;
  row["seconds_" + side] = or_null(state.seconds);
  row["registers_" + side] = list(state.registers);
  row["theoretical_occupancy_" + side] = list(state.theoretical_occupancy);
  row["achieved_occupancy_" + side] = list(state.achieved_occupancy);
}

}  // namespace

void add_findings(RunLog& log, int64_t comparison, std::span<const SiteChange> changes,
                  std::span<const Note> notes) {
  Database& database = log.database();
  database.transaction([&] {
    for (const SiteChange& change : changes) {
      Json row = {
          {"comparison_id", comparison}, {"site", change.site}, {"changed", change.changed}};
      put_state(row, "a", change.a);
      put_state(row, "b", change.b);
      put_speedup(row, change.speedup);
      database.insert("site_changes", row);
    }
    for (const auto& [kind, text] : notes) {
      database.insert("comparison_notes",
                      {{"comparison_id", comparison}, {"kind", kind}, {"text", text}});
    }
  });
}

void add_skipped_cell(RunLog& log, const SkippedCell& skipped) {
  log.database().insert("skipped_cells",
                        {{"run_id", log.id()}, {"cell", skipped.cell}, {"why", skipped.why}});
}

}  // namespace abba::results
