#include "results/store/rows/profiles.hpp"

#include "results/store/select.hpp"

namespace abba::results {

std::vector<StepKernel> step_kernels(Database& database, int64_t cell) {
  return select<StepKernel>(database, "SELECT * FROM kernels WHERE cell_id = ? ORDER BY id",
                            {cell});
}

std::vector<TracedKernel> traced_kernels(Database& database, int64_t run) {
  return select<TracedKernel>(
      database,
      "SELECT k.* FROM kernels k JOIN cells c ON c.id = k.cell_id WHERE run_id = ? ORDER BY k.id",
      {run});
}

std::optional<ProfiledRun> profiled_run(Database& database, int64_t cell) {
  auto whole =
      select_first<ProfiledRun>(database, "SELECT * FROM profiles WHERE cell_id = ?", {cell});
  if (whole) return whole;
  // A tune's first profile is whole too, and counts if the tune kept that plan.
  return select_first<ProfiledRun>(database, R"sql(
      SELECT p.id AS plan_id FROM tunings t
      JOIN plans p ON p.id = (SELECT plan_id FROM kernels WHERE cell_id = ?1 ORDER BY id)
      WHERE t.cell_id = ?1 AND NOT EXISTS (
        SELECT key, value FROM json_each(p.variants)
        EXCEPT SELECT site, variant FROM choices WHERE cell_id = ?1))sql",
                                   {cell});
}

ProfileRow profile_row(Database& database, int64_t cell) {
  auto row = select_first<ProfileRow>(database, R"sql(
      SELECT plans.variants AS plan, p.tokens / p.seconds AS tokens_per_second,
             p.bytes / p.seconds / own.bandwidth AS roofline_fraction, p.spoiled,
             tuned.run_id AS tune
      FROM profiles p JOIN plans ON plans.id = p.plan_id JOIN cells own ON own.id = p.cell_id
      LEFT JOIN cells tuned ON tuned.id = p.tuned_cell_id WHERE p.cell_id = ?)sql",
                                      {cell})
                 .value_or(ProfileRow());
  static_cast<FlopRate&>(row) = read_arithmetic(database, cell).run;
  return row;
}

// A kernel without a count of launches has one.
std::vector<SiteTime> site_times(Database& database, int64_t cell, int64_t plan) {
  return select<SiteTime>(database, R"sql(
    WITH step AS (
      SELECT *, coalesce(launches, 1) * seconds AS busy,
             coalesce(launches, 1) * gap_seconds AS idle, coalesce(launches * seconds, 1) AS weight
      FROM kernels WHERE cell_id = ?1 AND plan_id = ?2
        AND id IN (SELECT kernel_id FROM kernel_sites WHERE cell_id = ?1))
    SELECT site, sum(launches) AS launches, sum(busy) AS seconds, sum(idle) AS gap_seconds,
      sum(bytes) AS bytes,
      sum(weight * achieved_occupancy) / sum(iif(achieved_occupancy IS NULL, 0, weight))
        AS achieved_occupancy,
      sum(weight * theoretical_occupancy) / sum(iif(theoretical_occupancy IS NULL, 0, weight))
        AS theoretical_occupancy,
      (SELECT limiter FROM step own WHERE own.site IS step.site ORDER BY weight DESC) AS limiter
    FROM step GROUP BY site ORDER BY min(id))sql",
                          {cell, plan});
}

// A tune's result counts only for the code and the shape that it measured.
std::vector<TriedVariant> tried_variants(Database& database, int64_t cell) {
  return select<TriedVariant>(database, R"sql(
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
    WHERE v.cell_id = ?1 ORDER BY s.position, v.position)sql",
                              {cell});
}

}  // namespace abba::results
