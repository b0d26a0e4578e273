#include "results/exchange/export.hpp"

#include <algorithm>

#include "results/exchange/benchmark_output.hpp"
#include "results/reports/run_report.hpp"
#include "results/store/records.hpp"

namespace abba::results {
namespace {

// Every figure has every field.
Json figure_with(const Json& fields) {
  Json figure = {{"samples", Json::array()}, {"metrics", Json::object()}, {"paired", false}};
  for (const char* key : {"model", "device", "name", "parameters", "seconds", "failure", "measured",
                          "status", "against", "speedup", "bit_exact"}) {
    figure[key] = fields.value(key, Json());
  }
  for (const char* key : {"samples", "metrics", "paired"}) {
    if (fields.contains(key)) figure[key] = fields[key];
  }
  return figure;
}

// The medians of one arm's unspoiled runs.
void add_samples(Database& database, const Json& comparison, const Json& arm, Json& row) {
  std::vector<double> seconds;
  std::map<std::string, std::vector<double>> metrics;
  for (const Json& sample :
       database.query("SELECT seconds, metrics, started FROM raw_samples WHERE comparison_id = ? "
                      "AND arm = ? AND spoiled IS NULL ORDER BY replicate_id, block, position",
                      {comparison, arm})) {
    if (seconds.empty()) row["measured"] = sample["started"];
    seconds.push_back(sample["seconds"]);
    for (const auto& item : sample["metrics"].items()) {
      if (item.value().is_number()) metrics[item.key()].push_back(item.value());
    }
  }
  for (const auto& [name, values] : metrics) row["metrics"][name] = median_of(values);
  row["paired"] = true;
  // A command's bare figure only stands in for a time.
  if (seconds.empty() || row["environment"].contains("better")) return;
  row["seconds"] = median_of(seconds);
  row["samples"] = seconds;
}

bool is_failure(const Json& status) {
  return status == Json(Status::kWrong) || status == Json(Status::kCrashed) ||
         status == Json(Status::kTimedOut) || status == Json(Status::kFailed) ||
         status == Json(Status::kChangesBits);
}

// A variant that never raced alone has the samples of the plan's confirmation, if it is in the
// plan.
Json trials_of(Database& database, const Json& run) {
  Json rows = database.query(R"sql(
      SELECT c.model, c.device, c.environment, t.site, t.variant AS name, v.parameters, t.status,
             t.reason, t.against, t.speedup, t.low, t.high, t.bit_exact, m.id AS comparison,
             (SELECT iif(value = t.variant, 'b', 'a') FROM json_each(b.variants)
              WHERE key = t.site) AS arm
      FROM trials t JOIN cells c ON c.id = t.cell_id
      JOIN sites s USING (cell_id, site) JOIN variants v USING (cell_id, site, variant)
      LEFT JOIN comparisons m ON m.id = coalesce(t.comparison_id,
        (SELECT comparison_id FROM tunings WHERE cell_id = c.id AND t.status = 'chosen'))
      LEFT JOIN plans b ON b.id = m.plan_b
      WHERE c.run_id = ? ORDER BY s.position, v.position)sql",
                             {run});
  const auto keys_of = [](const Json& row) {
    std::vector<std::string> keys;
    for (const auto& item : row["parameters"].items()) keys.push_back(item.key());
    return keys;
  };
  // Only then do a variant's own parameters say which it is.
  std::set<Json> seen;
  const bool one_space = std::ranges::all_of(rows, [&](const Json& row) {
    return row["site"] == rows[0]["site"] && row["parameters"].is_object() &&
           keys_of(row) == keys_of(rows[0]) && seen.insert(row["parameters"]).second;
  });
  for (Json& row : rows) {
    if (!one_space) row["parameters"] = {{"site", row["site"]}, {"variant", row["name"]}};
    nest_speedup(row);
    add_samples(database, Json(row["comparison"]), Json(row["arm"]), row);
    if (!is_failure(row["status"])) continue;
    row["failure"] = text_or_empty(row["status"]) + ": " + text_or_empty(row["reason"]);
  }
  return rows;
}

Json arms_of(Database& database, const Json& run) {
  Json rows = database.query(R"sql(
      SELECT c.model, c.device, c.environment, c.phase, c.batch, c.context, c.sampling, arm,
             m.id AS comparison, iif(arm = 'a', name_a, name_b) AS name, name_a AS against,
             verdict AS status, speedup, low, high, bit_exact, fault, message
      FROM comparisons m, (SELECT 'a' AS arm UNION SELECT 'b')
      JOIN plans p ON p.id = iif(arm = 'a', plan_a, plan_b) JOIN cells c ON c.id = p.cell_id
      WHERE m.run_id = ? ORDER BY m.id, arm)sql",
                             {run});
  for (Json& row : rows) {
    Json parameters;
    for (const char* key :
         {"comparison", "arm", "model", "phase", "batch", "context", "sampling"}) {
      parameters[key] = row[key];
    }
    row["parameters"] = parameters;
    nest_speedup(row);
    add_samples(database, parameters["comparison"], parameters["arm"], row);
    if (is_failure(row["fault"])) {
      row["failure"] = text_or_empty(row["fault"]) + ": " + text_or_empty(row["message"]);
    }
    if (row["arm"] == "b") continue;
    for (const char* key : {"against", "status", "speedup", "bit_exact", "failure"}) row.erase(key);
  }
  return rows;
}

Json benchmarks_of(Database& database, const Json& run) {
  Json rows = database.query(R"sql(
      SELECT c.device, name, json_group_array(seconds) FILTER (WHERE seconds > 0) AS times,
             counters AS metrics, max(error) AS failure
      FROM benchmarks b JOIN cells c ON c.id = b.cell_id
      WHERE run_id = ? AND coalesce(aggregate, 'median') = 'median'
      GROUP BY name ORDER BY min(b.id))sql",
                             {run});
  for (Json& row : rows) {
    row["samples"] = parse_json(text_or_empty(row["times"]));
    if (!row["samples"].empty()) row["seconds"] = median_of(row["samples"]);
  }
  return rows;
}

Json rows_of(Database& database, RunKind kind, const Json& run) {
  if (kind == RunKind::kTune) return trials_of(database, run);
  if (kind == RunKind::kCompare || kind == RunKind::kCalibrate) return arms_of(database, run);
  if (kind == RunKind::kBench) return benchmarks_of(database, run);
  return database.query(
      "SELECT c.model, c.device, f.* FROM unpaired_figures f JOIN cells c ON c.id = f.cell_id "
      "WHERE run_id = ? ORDER BY f.id",
      {run});
}

}  // namespace

Json exported_run(Database& database, std::optional<int64_t> run) {
  Json result = report(database, run);
  Json figures = Json::array();
  for (const Json& row : rows_of(database, result["kind"].get<RunKind>(), result["run"])) {
    figures.push_back(figure_with(row));
  }
  result["figures"] = std::move(figures);
  return result;
}

}  // namespace abba::results
