#include "results/store/rows/table_tunes.hpp"

#include <fmt/format.h>

#include "results/store/select.hpp"

namespace abba::results {
namespace {

// CROSS JOIN fixes the order, so that cells of other kinds of run are never read.
constexpr const char* kTunes = R"sql(
    tunings t CROSS JOIN cells c ON c.id = t.cell_id
    CROSS JOIN runs r ON r.id = c.run_id AND r.state = 'complete')sql";
constexpr const char* kCell = "device, model, phase, sampling, batch, context";
constexpr const char* kUsersKeys = "json_remove(c.extra, '$.temperature', '$.sampling_seed')";

}  // namespace

bool is_complete_tune(Database& database, int64_t run) {
  return !database.query(fmt::format("SELECT 1 FROM {} WHERE r.id = ?", kTunes), {run}).empty();
}

int64_t count_tuned_cells(Database& database) {
  return select<int64_t>(database, fmt::format("SELECT count(*) FROM (SELECT DISTINCT {} FROM {})",
                                               kCell, kTunes))
      .at(0);
}

std::vector<std::string> tuned_commits(Database& database, const std::string& start) {
  return select<std::string>(
      database,
      fmt::format("SELECT git_commit FROM {} "
                  "WHERE ?1 IS NULL OR substr(git_commit, 1, length(?1)) = ?1 "
                  "ORDER BY r.finished DESC, r.id DESC LIMIT iif(?1 IS NULL, 1, -1)",
                  kTunes),
      {start});
}

std::vector<std::string> earlier_tuned_commits(Database& database, int64_t count) {
  return select<std::string>(database,
                             fmt::format(R"sql(
      SELECT git_commit FROM (
        SELECT git_commit, max(finished) AS newest FROM {}
        GROUP BY git_commit ORDER BY newest DESC LIMIT ? OFFSET 1)
      WHERE git_commit IS NOT NULL ORDER BY newest DESC)sql",
                                         kTunes),
                             {count});
}

std::optional<int64_t> tune_before(Database& database, const std::string& uid) {
  return select_first<int64_t>(database, R"sql(
      SELECT r.id FROM runs later JOIN cells own ON own.run_id = later.id
      CROSS JOIN cells c USING (device, model, phase, sampling, batch, context)
      CROSS JOIN tunings t ON t.cell_id = c.id
      CROSS JOIN runs r ON r.id = c.run_id AND r.state = 'complete'
      WHERE later.uid = ? AND (r.finished, r.id) < (later.finished, later.id)
      ORDER BY r.finished DESC, r.id DESC LIMIT 1)sql",
                               {uid});
}

std::vector<TableTune> newest_table_tunes(Database& database, const std::vector<int64_t>& runs,
                                          const std::string& commit, bool clean_first) {
  return select<TableTune>(database,
                           fmt::format(R"sql(
      SELECT t.*, {1}, c.extra AS cell, c.git_commit AS "commit", c.dirty, c.driver, c.seeded,
             c.environment,
             t.bits_policy != 'ignore' AS checked,
             json_extract(c.environment, '$.backend') AS backend, r.id AS run, r.uid AS run_uid,
             json_extract(r.settings, '$.model') AS typed_model, newest.has_rivals,
             EXISTS (SELECT 1 FROM choices WHERE cell_id = c.id AND pinned) AS has_pins,
             EXISTS (SELECT 1 FROM choices WHERE cell_id = c.id AND NOT pinned AND NOT tuned)
               AND (json_extract(r.settings, '$.fresh')
                    OR json_extract(r.settings, '$.start') IS NOT NULL) AS resets_sites
      FROM (SELECT c.id, row_number() OVER (
                     PARTITION BY {1}
                     ORDER BY ?3 AND c.dirty IS 1, r.finished DESC, r.id DESC) AS age,
                   min({2}) OVER (PARTITION BY {1})
                     IS NOT max({2}) OVER (PARTITION BY {1}) AS has_rivals
            FROM {0}
            WHERE iif(json_array_length(?1) = 0, c.git_commit IS ?2,
                      r.id IN (SELECT value FROM json_each(?1)))) newest
      CROSS JOIN cells c ON c.id = newest.id
      JOIN tunings t ON t.cell_id = c.id
      JOIN runs r ON r.id = c.run_id
      WHERE age = 1 ORDER BY {1})sql",
                                       kTunes, kCell, kUsersKeys),
                           {runs, commit, clean_first});
}

std::vector<ChosenSite> chosen_sites(Database& database, int64_t cell) {
  return select<ChosenSite>(
      database, "SELECT * FROM choices JOIN sites USING (cell_id, site) WHERE cell_id = ?", {cell});
}

std::vector<SoundVariant> sound_variants(Database& database, int64_t cell) {
  return select<SoundVariant>(database, R"sql(
      SELECT v.site, v.variant, v.numerics, v.fingerprint, w.variant IS v.variant AS wins_class
      FROM variants v JOIN choices h USING (cell_id, site)
      JOIN variants own ON (own.cell_id, own.site, own.variant) = (h.cell_id, h.site, h.variant)
      LEFT JOIN trials t ON (t.cell_id, t.site, t.variant) = (v.cell_id, v.site, v.variant)
      LEFT JOIN class_winners w ON (w.cell_id, w.site, w.numerics) = (v.cell_id, v.site, v.numerics)
      WHERE v.cell_id = ? AND (v.variant = h.variant OR t.status IS NULL OR NOT (
        t.status IN ('wrong', 'crashed', 'timed-out', 'failed')
        OR t.status = 'changes-bits' AND v.numerics IS own.numerics)))sql",
                              {cell});
}

}  // namespace abba::results
