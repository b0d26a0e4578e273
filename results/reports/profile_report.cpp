#include "results/reports/profile_report.hpp"

#include <algorithm>
#include <functional>

namespace abba::results {
namespace {

// A row for each site or chain. A kernel without a count of launches has one.
constexpr const char* kSites = R"sql(
    WITH step AS (
      SELECT *, coalesce(launches, 1) * seconds AS busy,
             coalesce(launches, 1) * gap_seconds AS idle, coalesce(launches * seconds, 1) AS weight
      FROM kernels WHERE cell_id = ?)
    SELECT site, sum(launches) AS launches, sum(busy) AS seconds, sum(idle) AS gap_seconds,
      sum(bytes) AS bytes,
      sum(weight * achieved_occupancy) / sum(iif(achieved_occupancy IS NULL, 0, weight))
        AS achieved_occupancy,
      sum(weight * theoretical_occupancy) / sum(iif(theoretical_occupancy IS NULL, 0, weight))
        AS theoretical_occupancy,
      (SELECT limiter FROM step own WHERE own.site IS step.site ORDER BY weight DESC) AS limiter
    FROM step GROUP BY site ORDER BY min(id))sql";

// A tune's result counts only for the code and the shape that it measured.
constexpr const char* kVariants = R"sql(
    WITH tried AS (
      SELECT t.*, v.fingerprint, s.shape, s.types FROM profiles p
      JOIN trials t ON t.cell_id = p.tuned_cell_id
      JOIN variants v ON (v.cell_id, v.site, v.variant) = (t.cell_id, t.site, t.variant)
      JOIN sites s ON (s.cell_id, s.site) = (t.cell_id, t.site) WHERE p.cell_id = ?1)
    SELECT v.site, v.variant, i.seconds AS isolated_seconds, i.error, t.status, t.speedup, t.against
    FROM variants v JOIN sites s USING (cell_id, site)
    LEFT JOIN isolations i ON (i.cell_id, i.site, i.variant) = (v.cell_id, v.site, v.variant)
    LEFT JOIN tried t ON (t.site, t.variant, t.fingerprint, t.shape, t.types)
                      IS (v.site, v.variant, v.fingerprint, s.shape, s.types)
    WHERE v.cell_id = ?1 ORDER BY s.position, v.position)sql";

Json ratio(const Json& above, const Json& below) {
  if (!above.is_number() || !below.is_number() || below == 0) return {};
  return above.get<double>() / below.get<double>();
}

// Null if no row knows it.
Json sum_of(const Json& rows, std::initializer_list<const char*> keys) {
  std::optional<double> sum;
  for (const Json& row : rows) {
    for (const char* key : keys) {
      if (row[key].is_number()) sum = sum.value_or(0) + row[key].get<double>();
    }
  }
  return or_null(sum);
}

void add_sites(Database& database, const Json& cell, Json& report) {
  Json sites = database.query(kSites, {cell});
  const Json step = sum_of(sites, {"seconds", "gap_seconds"});
  for (Json& site : sites) {
    site["share"] = ratio(site["seconds"], step);
    site["floor_seconds"] = ratio(site["bytes"], report["bandwidth"]);
    site["roofline_fraction"] = ratio(site["floor_seconds"], site["seconds"]);
  }
  report["step_seconds"] = step;
  report["gap_seconds"] = sum_of(sites, {"gap_seconds"});
  report["floor_seconds"] = sum_of(sites, {"floor_seconds"});
  report["sites"] = sites;
}

// A trial is stated against the incumbent of its day, which is in turn stated against its heir.
Json speedup_over_chosen(const Json* variant, const std::vector<Json*>& site) {
  double product = 1;
  for (size_t hop = 0; hop < site.size(); ++hop) {
    if (variant->at("status") == "chosen") return product;
    const auto next = std::ranges::find_if(
        site, [&](const Json* other) { return other->at("variant") == variant->at("against"); });
    if (next == site.end() || variant->at("speedup").is_null()) break;
    product *= variant->at("speedup").get<double>();
    variant = *next;
  }
  return {};
}

// Ranks start at 1, equals share one, and an unknown has none.
template <class Better>
void rank(const std::vector<Json*>& site, const char* by, const char* key, Better better) {
  for (Json* variant : site) {
    const Json own = variant->at(by);
    const auto ahead = std::ranges::count_if(site, [&](const Json* other) {
      return other->at(by).is_number() && better(other->at(by), own);
    });
    (*variant)[key] = own.is_null() ? Json() : Json(ahead + 1);
  }
}

Json ranked_variants(Database& database, const Json& cell) {
  Json variants = database.query(kVariants, {cell});
  std::map<std::string, std::vector<Json*>> sites;
  for (Json& variant : variants) sites[text_or_empty(variant["site"])].push_back(&variant);
  for (const auto& [name, site] : sites) {
    for (Json* variant : site) {
      (*variant)["end_to_end_speedup"] = speedup_over_chosen(variant, site);
    }
    rank(site, "isolated_seconds", "isolated_rank", std::less());
    rank(site, "end_to_end_speedup", "end_to_end_rank", std::greater());
  }
  for (Json& variant : variants) {
    variant.erase("speedup");
    variant.erase("against");
  }
  return variants;
}

}  // namespace

void add_profile(Database& database, const Json& cell, Json& report) {
  report.update(database
                    .query(R"sql(
      SELECT plans.variants AS plan, p.tokens / p.seconds AS tokens_per_second,
             p.bytes / p.seconds / own.bandwidth AS roofline_fraction, p.spoiled,
             tuned.run_id AS tune
      FROM (SELECT ? AS cell_id) LEFT JOIN profiles p USING (cell_id)
      LEFT JOIN plans ON plans.id = p.plan_id LEFT JOIN cells own ON own.id = p.cell_id
      LEFT JOIN cells tuned ON tuned.id = p.tuned_cell_id)sql",
                           {cell})
                    .at(0));
  add_sites(database, cell, report);
  report["variants"] = ranked_variants(database, cell);
  report["kernels"] = database.query("SELECT * FROM kernels WHERE cell_id = ? ORDER BY id", {cell});
  for (Json& kernel : report["kernels"]) {
    for (const char* key : {"id", "cell_id", "plan_id", "spans"}) kernel.erase(key);
  }
}

}  // namespace abba::results
