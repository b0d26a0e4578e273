#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "results/dispatch/tuned_cell.hpp"
#include "results/reports/run_report.hpp"
#include "results/store/records.hpp"

namespace abba::results {
namespace {

// CROSS JOIN fixes the order, so that cells of other kinds of run are never read.
constexpr const char* kTunes = R"sql(
    tunings t CROSS JOIN cells c ON c.id = t.cell_id
    CROSS JOIN runs r ON r.id = c.run_id AND r.state = 'complete')sql";
constexpr const char* kCell = "device, model, phase, sampling, batch, context";
constexpr const char* kUsersKeys = "json_remove(c.extra, '$.temperature', '$.sampling_seed')";

// Null stands for the workers that name no commit.
Json commit_of(Database& database, const std::string& start) {
  const Json commits =
      database.query(fmt::format("SELECT git_commit FROM {} "
                                 "WHERE ?1 IS NULL OR substr(git_commit, 1, length(?1)) = ?1 "
                                 "ORDER BY r.finished DESC, r.id DESC LIMIT iif(?1 IS NULL, 1, -1)",
                                 kTunes),
                     {start});
  if (commits.empty()) {
    throw std::invalid_argument(fmt::format(
        "database '{}' has no complete tune{}", database.path(),
        start.empty() ? "; run `abba tune` first"
                      : fmt::format(" of a commit whose hash starts with '{}'", start)));
  }
  if (std::ranges::count(commits, commits[0]) != std::ssize(commits)) {
    throw std::invalid_argument(fmt::format("several commits start with '{}'", start));
  }
  return commits[0]["git_commit"];
}

Json newest_tunings(Database& database, const DispatchRequest& request, const Json& commit) {
  const bool clean_first = !request.commit.empty() && !request.allow_dirty;
  return database.query(fmt::format(R"sql(
      SELECT t.*, {1}, c.extra, c.git_commit, c.dirty, c.driver, c.seeded,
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
                        {request.runs, commit, clean_first});
}

Json evidence_of(Json tuning) {
  nest_speedup(tuning);
  Json evidence = {{"commit", tuning["git_commit"]},
                   {"checked", tuning["bits_policy"].get<BitsPolicy>() != BitsPolicy::kIgnore},
                   {"cell", tuning["extra"]}};
  evidence["cell"]["model"] = tuning[tuning["typed_model"].is_string() ? "typed_model" : "model"];
  for (const char* key : {"run", "run_uid", "dirty", "driver", "seeded", "baseline", "speedup",
                          "bit_exact", "bits", "bits_policy"}) {
    evidence[key] = tuning[key];
  }
  return evidence;
}

std::map<std::string, TunedSite> sites_of(Database& database, const Json& cell) {
  std::map<std::string, TunedSite> sites;
  for (const Json& row : database.query(
           "SELECT * FROM choices JOIN sites USING (cell_id, site) WHERE cell_id = ?", {cell})) {
    TunedSite& site = sites[row["site"]];
    site.operation = text_or_empty(row["operation"]);
    site.shape = text_or_empty(row["shape"]);
    site.types = text_or_empty(row["types"]);
    site.default_variant = row["default_variant"];
    site.variant = row["variant"];
    site.pinned = row["pinned"];
    site.idle = row["idle"];
  }
  // Other bits within the chosen variant's own class are a broken promise.
  for (const Json& row : database.query(R"sql(
      SELECT v.site, v.variant, v.numerics, v.fingerprint, w.variant IS v.variant AS wins
      FROM variants v JOIN choices h USING (cell_id, site)
      JOIN variants own ON (own.cell_id, own.site, own.variant) = (h.cell_id, h.site, h.variant)
      LEFT JOIN trials t ON (t.cell_id, t.site, t.variant) = (v.cell_id, v.site, v.variant)
      LEFT JOIN class_winners w ON (w.cell_id, w.site, w.numerics) = (v.cell_id, v.site, v.numerics)
      WHERE v.cell_id = ? AND (v.variant = h.variant OR t.status IS NULL OR NOT (
        t.status IN ('wrong', 'crashed', 'timed-out', 'failed')
        OR t.status = 'changes-bits' AND v.numerics IS own.numerics)))sql",
                                        {cell})) {
    TunedSite& site = sites.at(row["site"]);
    const Offer offer{text_or_empty(row["numerics"]), text_or_empty(row["fingerprint"])};
    site.offers[row["variant"]] = offer;
    if (row["wins"] == 1) site.class_winners[offer.numerics] = row["variant"];
  }
  return sites;
}

void warn_of_an_experiment(const Json& tuning, std::vector<std::string>& warnings) {
  std::vector<std::string> doubts;
  if (tuning["has_pins"] == 1) doubts.emplace_back("had pins");
  if (tuning["resets_sites"] == 1) doubts.emplace_back("reset the sites outside --site");
  if (tuning["has_rivals"] == 1) {
    doubts.emplace_back("replaces tunes whose cells differ only in the worker's own keys");
  }
  if (tuning["baseline"] != "default") {
    doubts.push_back("had the baseline " + text_or_empty(tuning["baseline"]));
  }
  const Json& at_best = tuning[tuning["high"].is_null() ? "speedup" : "high"];
  if (at_best.is_number() && at_best < 1) doubts.emplace_back("was slower than its baseline");
  if (doubts.empty()) return;
  warnings.push_back(fmt::format("the table takes run {}, which {}; --run picks other tunes",
                                 tuning["run"].get<int64_t>(), fmt::join(doubts, " and ")));
}

void warn_of_other_commits(Database& database, int64_t taken, std::vector<std::string>& warnings) {
  const int64_t tuned = database.query(
      fmt::format("SELECT count(*) AS n FROM (SELECT DISTINCT {} FROM {})", kCell, kTunes))[0]["n"];
  if (tuned == taken) return;
  warnings.push_back(fmt::format(
      "the table leaves out {} of {} cells, which were tuned only at other commits; tune them "
      "again, or name the tunes with --run",
      tuned - taken, tuned));
}

}  // namespace

std::vector<TunedCell> tuned_cells(Database& database, const DispatchRequest& request,
                                   std::vector<std::string>& warnings) {
  for (const int64_t run : request.runs) {
    if (database.query(fmt::format("SELECT 1 FROM {} WHERE r.id = ?", kTunes), {run}).empty()) {
      throw std::invalid_argument(fmt::format("run {} is not a complete tune", run));
    }
  }
  const Json commit = request.runs.empty() ? commit_of(database, request.commit) : Json();
  std::vector<TunedCell> cells;
  for (const Json& tuning : newest_tunings(database, request, commit)) {
    if (tuning["dirty"] == true && !request.allow_dirty) {
      throw std::invalid_argument(fmt::format(
          "run {} is dirty: it measured uncommitted changes. Commit and tune again, pick other "
          "tunes with --commit or --run, or pass --allow-dirty",
          tuning["run"].get<int64_t>()));
    }
    warn_of_an_experiment(tuning, warnings);
    cells.push_back({tuning["device"], tuning["model"], tuning["phase"], tuning["sampling"],
                     tuning["batch"], tuning["context"], tuning["backend"], evidence_of(tuning),
                     sites_of(database, tuning["cell_id"])});
  }
  if (request.runs.empty()) warn_of_other_commits(database, std::ssize(cells), warnings);
  return cells;
}

std::vector<int64_t> tunes_before(Database& database, const Json& table) {
  std::set<Json> taken;
  for (const Json& entry : table.at("entries")) taken.insert(entry.at("evidence").at("run_uid"));
  std::vector<int64_t> runs;
  for (const Json& uid : taken) {
    for (const Json& row : database.query(R"sql(
        SELECT r.id FROM runs later JOIN cells own ON own.run_id = later.id
        CROSS JOIN cells c USING (device, model, phase, sampling, batch, context)
        CROSS JOIN tunings t ON t.cell_id = c.id
        CROSS JOIN runs r ON r.id = c.run_id AND r.state = 'complete'
        WHERE later.uid = ? AND (r.finished, r.id) < (later.finished, later.id)
        ORDER BY r.finished DESC, r.id DESC LIMIT 1)sql",
                                          {uid})) {
      runs.push_back(row["id"]);
    }
  }
  return runs;
}

}  // namespace abba::results
