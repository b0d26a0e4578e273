#include "results/reports/run_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/exchange/import.hpp"
#include "results/reports/comparison_report.hpp"
#include "results/reports/night_report.hpp"
#include "results/reports/profile_report.hpp"
#include "results/store/run_log.hpp"

namespace abba::results {
namespace {

Json rows(Database& database, const std::string& sql, const Json& id) {
  Json found = database.query(sql, {id});
  for (Json& row : found) {
    if (row.contains("low")) nest_speedup(row);
  }
  return found;
}

// The one row of a left join, whose fields are null where the run did not get that far.
Json fields(Database& database, const std::string& sql, const Json& id) {
  return rows(database, sql, id).at(0);
}

Json comparisons(Database& database, const Json& run, Purpose purpose,
                 std::string_view condition = "TRUE") {
  return rows(
      database,
      fmt::format("SELECT id AS comparison, name_a AS a, name_b AS b, verdict, speedup, "
                  "low, high, threshold, replicates, seconds_a, seconds_b, "
                  "measuring_seconds, bit_exact, same_tokens, fault, message "
                  "FROM comparisons WHERE run_id = ?1 AND purpose = '{}' AND {} ORDER BY id",
                  name_of(purpose), condition),
      run);
}

void add_sampling(Database& database, Json& report) {
  const Json run = report["run"];
  report.update(fields(database,
                       "SELECT count(*) / 4 AS blocks, count(spoiled) / 4 AS spoiled_blocks "
                       "FROM raw_samples WHERE run_id = ?",
                       run));
  report["metrics"] = rows(database, R"sql(
      SELECT m.name, m.unit, min(e.value) AS least, max(e.value) AS most
      FROM raw_samples s, json_each(s.metrics) e
      JOIN metrics m ON m.run_id = s.run_id AND m.name = e.key
      WHERE s.run_id = ? GROUP BY m.name)sql",
                           run);
}

void add_tune(Database& database, const Json& cell, Json& report) {
  const Json run = report["run"];
  report.update(fields(database, R"sql(
      SELECT bits_policy, baseline, speedup, low, high, bits, bit_exact, tokens_per_second,
             roofline_fraction, ending, untried, restored
      FROM (SELECT ? AS cell_id) LEFT JOIN tunings USING (cell_id))sql",
                       cell));
  report["plan"] = report["ending"].is_null() ? Json() : Json::object();
  for (const Json& row : rows(database, "SELECT * FROM choices WHERE cell_id = ?", cell)) {
    report["plan"][text_or_empty(row["site"])] = row["variant"];
  }
  report["trials"] = rows(database, R"sql(
      SELECT site, variant, status, reason, against, speedup, low, high, bits, bit_exact,
             t.numerics, t.fingerprint, achieved_occupancy, theoretical_occupancy, step_seconds
      FROM trial_results t JOIN sites s USING (cell_id, site)
      JOIN variants v USING (cell_id, site, variant)
      WHERE t.cell_id = ? ORDER BY s.position, v.position)sql",
                          cell);
  report["class_winners"] = rows(database, R"sql(
      SELECT site, numerics, variant, against, speedup, low, high
      FROM class_winners w JOIN sites s USING (cell_id, site)
      WHERE w.cell_id = ? ORDER BY s.position, numerics)sql",
                                 cell);
  report["questions"] = rows(database, R"sql(
      SELECT title, site, a, b, verdict, speedup, low, high, bit_exact, achieved_occupancy_a,
             achieved_occupancy_b, message
      FROM question_results WHERE run_id = ? ORDER BY comparison_id)sql",
                             run);
  // Without those against a plan that was given up later.
  report["named_plans"] = comparisons(database, run, Purpose::kNamedPlan, R"sql(
      plan_b = coalesce((SELECT c.plan_b FROM tunings t JOIN comparisons c ON c.id = t.comparison_id
                         WHERE c.run_id = ?1), plan_b))sql");
  report["kernels"] = rows(database, R"sql(
      SELECT site, variant, name, launches, seconds, grid, block, registers, shared_bytes,
             theoretical_occupancy, limiter, achieved_occupancy, dram_throughput, sm_throughput,
             missing
      FROM kernels WHERE cell_id = ? ORDER BY site, variant, id)sql",
                           cell);
}

void add_calibration(Database& database, const Json& cell, Json& report) {
  report.update(fields(database, R"sql(
      SELECT run_noise, replicate_noise, replicate_seconds, resolutions
      FROM (SELECT ? AS cell_id) LEFT JOIN calibrations USING (cell_id))sql",
                       cell));
  const Json all = comparisons(database, report["run"], Purpose::kCalibration);
  report["comparisons"] = all;
  report["false_verdicts"] = std::count_if(all.begin(), all.end(), [](const Json& row) {
    return row["verdict"] == Json(Status::kFaster) || row["verdict"] == Json(Status::kSlower);
  });
}

// Adds the run's first cell, and returns its id.
Json add_cell(Database& database, Json& report) {
  const Json row = fields(database,
                          "SELECT c.* FROM (SELECT ? AS run_id) LEFT JOIN cells c USING (run_id) "
                          "ORDER BY c.id",
                          report["run"]);
  for (const char* key : {"worker", "seeded", "environment", "bandwidth"}) report[key] = row[key];
  report["cell"] = row["extra"];
  if (!row["extra"].is_null()) {
    for (const char* key : {"model", "phase", "batch", "context", "sampling"}) {
      report["cell"][key] = row[key];
    }
  }
  return row["id"];
}

}  // namespace

void nest_speedup(Json& row) {
  if (!row["speedup"].is_null()) {
    row["speedup"] = {{"estimate", row["speedup"]}, {"low", row["low"]}, {"high", row["high"]}};
  }
  row.erase("low");
  row.erase("high");
}

Json list_runs(Database& database, std::optional<int64_t> limit) {
  Json runs = Json::array();
  for_each_run(database, limit, [&](const Json& row) { nest_speedup(runs.emplace_back(row)); });
  return runs;
}

void for_each_run(Database& database, std::optional<int64_t> limit,
                  const std::function<void(const Json& row)>& visit) {
  database.for_each_row(R"sql(
      SELECT * FROM run_summaries
      WHERE id >= (SELECT min(id) FROM (SELECT id FROM runs ORDER BY id DESC LIMIT ?))
      ORDER BY id)sql",
                        {limit.value_or(-1)}, [&](Json& row) {
                          row["state"] = true_state(row);
                          visit(row);
                        });
}

Json report(Database& database, std::optional<int64_t> run) {
  const Json found = rows(database,
                          "SELECT id AS run, uid, kind, state, started, finished, host, "
                          "abba_version, settings, error, seconds, worker_seconds FROM runs "
                          "WHERE id = coalesce(?, (SELECT max(id) FROM runs))",
                          or_null(run));
  if (found.empty()) {
    throw std::invalid_argument(fmt::format("database '{}' has no run{}", database.path(),
                                            run ? fmt::format(" {}", *run) : "s"));
  }
  Json result = found[0];
  result["state"] = true_state(result);
  const Json cell = add_cell(database, result);
  add_sampling(database, result);
  switch (result["kind"].get<RunKind>()) {
    case RunKind::kUnknown: break;
    case RunKind::kTune: add_tune(database, cell, result); break;
    case RunKind::kCompare: add_compare(database, result); break;
    case RunKind::kCalibrate: add_calibration(database, cell, result); break;
    case RunKind::kProfile: add_profile(database, cell, result); break;
    case RunKind::kNightly: add_night(database, result); break;
    case RunKind::kImport: add_import(database, cell, result); break;
    case RunKind::kVerify:
      result["checks"] = rows(database,
                              "SELECT operation, variant, passed, tolerance_used, cases, failure "
                              "FROM checks WHERE cell_id = ? ORDER BY id",
                              cell);
      break;
    case RunKind::kBench:
      result["benchmarks"] = rows(database,
                                  "SELECT name, aggregate, iterations, seconds, cpu_seconds, "
                                  "counters, label, error FROM benchmarks WHERE cell_id = ? "
                                  "ORDER BY id",
                                  cell);
      break;
  }
  return result;
}

Json unfinished_tunes(Database& database) {
  Json unfinished = Json::array();
  for (const Json& run : database.query(
           "SELECT * FROM runs WHERE kind = 'tune' AND state != 'complete' ORDER BY id DESC")) {
    if (run["settings"].contains("night")) continue;  // Its night resumes it.
    // A run that another host left as running may have been pre-empted there.
    if (true_state(run) != RunState::kRunning || run["host"] != base::host_name()) {
      unfinished.push_back(run);
    }
  }
  return unfinished;
}

}  // namespace abba::results
